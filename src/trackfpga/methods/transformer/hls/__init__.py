"""The `hls` back end of a transformer: a kernel for some encoder layers, and its way onto a ZCU102."""

from trackfpga.hardware.hls import check
from trackfpga.methods.transformer.hls.project import outputs, write

__all__ = ["check", "outputs", "write"]
