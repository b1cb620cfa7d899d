"""Run folders: the order of the stages, and their caching."""

from trackfpga.workflow.firmware import Firmware
from trackfpga.workflow.folder import RunFolder
from trackfpga.workflow.run import Run

__all__ = ["Firmware", "Run", "RunFolder"]
