"""Back end `rtl`: streaming Verilog cores."""

from trackfpga.hardware.rtl.project import vectors_folder
from trackfpga.hardware.rtl.simulation import build, check

__all__ = ["build", "check", "vectors_folder"]
