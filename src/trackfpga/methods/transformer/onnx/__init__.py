"""Back end `onnx`: a transformer as an ONNX graph, cut around the layers that go on the chip."""

from trackfpga.core.errors import needs_extra
from trackfpga.hardware.backends import Backend

with needs_extra("onnx"):
    from trackfpga.methods.transformer.onnx.project import check, outputs, write

ONNX = Backend(write, check, "within 1e-3", ("part", "kernel"), exact=False)

__all__ = ["ONNX", "outputs"]
