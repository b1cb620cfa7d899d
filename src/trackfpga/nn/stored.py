"""The fixed-point models that every back end must equal, and how they are made."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from trackfpga.methods.interaction.calibration import WidthSearch, quantize_network
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.methods.transformer.fixed import FixedEncoder
from trackfpga.methods.trigger.fixed import FixedLayered
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.nn.dense import Dense
from trackfpga.nn.fixed import FixedClassifier, FixedModel
from trackfpga.nn.formats import Format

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
