"""The config keys of the trackers that take all hits of an event at once."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from trackfpga.config.section import ONE_OR_MORE, Section

Feature = Literal["x", "y", "z", "r", "theta", "ux", "uy", "uz", "distance", "polar", "eta", "sin", "cos"]
Parameter = Literal[
    "ux", "uy", "uz", "polar", "eta", "sin", "cos", "charge", "radial_coeff", "pitch_coeff", "azimuthal_coeff"
]


class Clustering(Section):
    """HDBSCAN, on the parameters that EncReg gives an event's hits."""

    min_cluster_size: int = Field(5, ge=2)
    """Fewest hits on a track."""
    min_samples: int = Field(2, ge=1)
    """Neighbours, with the hit itself, that measure the density at a hit."""
    weights: Annotated[tuple[PositiveFloat, ...], ONE_OR_MORE] = ()
    """A factor on each parameter. With none, all count alike."""


class Transformer(Section):
    """The design for `method: transformer`."""

    head: Literal["regression", "classes"] = "regression"
    """`regression` is EncReg, and `classes` is EncCla."""
    features: tuple[Feature, ...] = Field(("ux", "uy", "uz", "distance"), min_length=1, max_length=16)
    """What the network gets of a hit. The u are its direction from the origin, `theta` its azimuth from 0 to
    2 pi, `sin` and `cos` are of that, and `polar` is the angle from +z."""
    parameters: tuple[Parameter, ...] = Field(("ux", "uy", "uz"), min_length=1, max_length=8)
    """What it learns of each hit's track: its direction, its charge, or a helix's coefficients."""
    bins: Annotated[tuple[Annotated[int, Field(ge=2, le=256)], ...], ONE_OR_MORE] = ()
    """For `classes`: equally filled bins of each parameter. A class is one bin of each."""
    width: int = Field(32, ge=2, le=256)
    """Features of a hit within the encoder."""
    heads: int = Field(4, ge=1)
    """Attention heads."""
    layers: int = Field(6, ge=1, le=24)
    """Encoder layers."""
    feed_forward: int = Field(128, ge=1, le=2048)
    """Hidden units in each, a multiple of `width`."""
    checkpoint: Path | None = None
    """EncReg weights to use in place of training. They take unscaled features."""
    clustering: Clustering = Clustering()

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if self.width % self.heads or self.feed_forward % self.width:
            raise ValueError("width must be a multiple of heads, and feed_forward of width")
        if len(self.bins) != len(self.parameters) * (self.head == "classes"):
            raise ValueError("bins needs a number for each parameter with `head: classes`, and none without")
        if len(self.clustering.weights) not in (0, len(self.parameters)):
            raise ValueError("clustering.weights needs a number for each parameter")
        if self.checkpoint and self.head == "classes":
            raise ValueError("a checkpoint needs `head: regression`")
        return self
