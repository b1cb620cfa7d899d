"""The fixed-point model that every back end must equal, and how it is made."""

from trackfpga.quantize.aware import trainable
from trackfpga.quantize.calibration import WidthSearch, quantize_network
from trackfpga.quantize.formats import Format
from trackfpga.quantize.layered import FixedLayered
from trackfpga.quantize.model import Dense, FixedModel

__all__ = ["Dense", "FixedLayered", "FixedModel", "Format", "WidthSearch", "quantize_network", "trainable"]
