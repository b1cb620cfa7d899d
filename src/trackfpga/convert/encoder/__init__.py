"""The `hls` back end of a transformer: a kernel for some encoder layers, and its way onto a ZCU102."""

from trackfpga.convert.encoder.project import outputs, write
from trackfpga.convert.hls import check

__all__ = ["check", "outputs", "write"]
