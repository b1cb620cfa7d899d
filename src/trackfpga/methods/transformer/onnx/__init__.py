"""Back end `onnx`: a transformer as an ONNX graph, cut around the layers that go on the chip."""

from trackfpga.core.errors import needs_extra

with needs_extra("onnx"):
    from trackfpga.methods.transformer.onnx.project import check, outputs, write

__all__ = ["check", "outputs", "write"]
