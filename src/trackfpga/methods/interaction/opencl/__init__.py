"""Back end `opencl`: any interaction network in floating point, on a coprocessor."""

from trackfpga.methods.interaction.opencl.project import check, scores, write

__all__ = ["check", "scores", "write"]
