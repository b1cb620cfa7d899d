"""The config keys of the trackers that take all hits of an event at once."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from trackfpga.config.section import ONE_OR_MORE, Section

Direction = Literal["ux", "uy", "uz", "polar", "eta", "sin", "cos", "slope", "side"]
Feature = Literal["x", "y", "z", "r", "theta", "distance", "depth", Direction]
Parameter = Literal[Direction, "charge", "twist", "radial_coeff", "pitch_coeff", "azimuthal_coeff"]
Wavenumbers = Annotated[tuple[PositiveFloat, ...], ONE_OR_MORE, Field(max_length=16)]


class Waves(Section):
    """More inputs: a sine and a cosine for each wavenumber. With them, attention can match hits sharply."""

    slope: Wavenumbers = ()
    """Of a hit's slope, r / |z|."""
    twist: Wavenumbers = ()
    """Of a helix's azimuth for a unit of |z|. They are averaged over the twists that a hit allows."""
    twist_span: tuple[NonNegativeFloat, PositiveFloat] = (0.35, 1.22)
    """The least and the greatest size of a twist. This holds our generator's, with a margin for smearing."""

    @model_validator(mode="after")
    def _span_rises(self) -> Self:
        if self.twist_span[0] >= self.twist_span[1]:
            raise ValueError("twist_span must be [least, greatest]")
        return self


class Clustering(Section):
    """HDBSCAN, on the parameters that EncReg gives an event's hits."""

    min_cluster_size: int = Field(5, ge=2)
    """Fewest hits on a track."""
    min_samples: int = Field(2, ge=1)
    """Neighbours, with the hit itself, that measure the density at a hit."""
    selection: Literal["eom", "leaf"] = "eom"
    """`eom` takes the most persistent clusters. `leaf` takes the smallest, which parts close tracks better,
    but cuts up any that has twice `min_cluster_size` hits."""
    weights: Annotated[tuple[PositiveFloat, ...], ONE_OR_MORE] = ()
    """A factor on each parameter. With none, all count alike."""


class Transformer(Section):
    """The design for `method: transformer`."""

    head: Literal["regression", "classes"] = "regression"
    """`regression` is EncReg, and `classes` is EncCla."""
    features: tuple[Feature, ...] = Field(("ux", "uy", "uz", "distance"), min_length=1, max_length=16)
    """What the network gets of a hit. The u are its direction from the origin, `theta` its azimuth from 0 to
    2 pi, `sin` and `cos` are of that, and `polar` is the angle from +z. `depth` is |z|, `slope` is r / |z|,
    and `side` is the sign of z."""
    waves: Waves = Waves()
    parameters: tuple[Parameter, ...] = Field(("ux", "uy", "uz"), min_length=1, max_length=8)
    """What it learns of each hit's track: its direction, its charge, or a helix's coefficients. A
    helix's `twist` is the size of its azimuth for a unit of |z|."""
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

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of all that the network gets of a hit, in their order."""
        waves = [f"{k:g} {name}" for name in ("slope", "twist") for k in getattr(self.waves, name)]
        return *self.features, *(f"{part}({wave})" for wave in waves for part in ("cos", "sin"))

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
