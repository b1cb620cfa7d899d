"""Back end `rtl`: streaming Verilog cores."""

from trackfpga.convert.rtl.project import vectors_folder, write
from trackfpga.convert.rtl.simulation import build, check

__all__ = ["build", "check", "vectors_folder", "write"]
