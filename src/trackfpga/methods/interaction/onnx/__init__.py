"""Back end `onnx`: a program in floating point, as an ONNX graph of standard operators."""

from trackfpga.core.errors import needs_extra
from trackfpga.hardware.backends import Backend

with needs_extra("onnx"):
    from trackfpga.methods.interaction.onnx.project import check, scores, write

ONNX = Backend(write, check, "within 1e-4", exact=False)

__all__ = ["ONNX", "scores"]
