"""The fixed-point models that every back end must equal, and how they are made."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from trackfpga.quantize.calibration import WidthSearch, quantize_network
from trackfpga.quantize.dense import Dense
from trackfpga.quantize.encoder import FixedEncoder
from trackfpga.quantize.formats import Format
from trackfpga.quantize.interaction import FixedInteraction
from trackfpga.quantize.layered import FixedLayered
from trackfpga.quantize.model import FixedClassifier, FixedModel
from trackfpga.quantize.tracknn import FixedTrackNN

STORED: TypeAdapter[FixedModel] = TypeAdapter(
    Annotated[FixedInteraction | FixedLayered | FixedTrackNN | FixedEncoder, Field(discriminator="kind")]
)
"""Reads any of them back."""

__all__ = [
    "STORED",
    "Dense",
    "FixedClassifier",
    "FixedEncoder",
    "FixedInteraction",
    "FixedLayered",
    "FixedModel",
    "FixedTrackNN",
    "Format",
    "WidthSearch",
    "quantize_network",
]
