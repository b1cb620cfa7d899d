"""Back end `rtl`: streaming Verilog cores."""

from trackfpga.convert.rtl.project import vectors_folder, write
from trackfpga.convert.rtl.simulation import build

__all__ = ["build", "vectors_folder", "write"]
