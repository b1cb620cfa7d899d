"""The fixed-point model that every back end must equal, and how it is made."""

from trackfpga.quantize.calibration import WidthSearch, quantize_network
from trackfpga.quantize.formats import Format
from trackfpga.quantize.model import Dense, FixedModel

__all__ = ["Dense", "FixedModel", "Format", "WidthSearch", "quantize_network"]
