"""Run folders: the order of the stages, and their caching."""

from trackfpga.pipeline.firmware import Firmware
from trackfpga.pipeline.folder import RunFolder
from trackfpga.pipeline.run import Run

__all__ = ["Firmware", "Run", "RunFolder"]
