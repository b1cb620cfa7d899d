"""Back end `opencl`: any program in floating point, on a coprocessor."""

from trackfpga.hardware.backends import Backend
from trackfpga.methods.interaction.opencl.project import check, scores, write

OPENCL = Backend(write, check, "within 1e-4", ("opencl",), exact=False)

__all__ = ["OPENCL", "scores"]
