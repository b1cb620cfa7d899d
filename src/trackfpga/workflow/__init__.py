"""Run folders and their caching, studies, and inference over files."""

from trackfpga.workflow.firmware import Firmware
from trackfpga.workflow.folder import RunFolder
from trackfpga.workflow.run import Run

__all__ = ["Firmware", "Run", "RunFolder"]
