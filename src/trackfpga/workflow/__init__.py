"""Run folders and their caching, studies, and inference over files, which starts without the others."""

from typing import TYPE_CHECKING

from trackfpga.core.lazy import forwarding

if TYPE_CHECKING:
    from trackfpga.workflow.firmware import Firmware
    from trackfpga.workflow.folder import RunFolder
    from trackfpga.workflow.run import Run

__all__ = ["Firmware", "Run", "RunFolder"]
__getattr__ = forwarding(
    __name__, {"Firmware": "workflow.firmware", "Run": "workflow.run", "RunFolder": "workflow.folder"}
)
