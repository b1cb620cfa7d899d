"""The config keys of the design that goes from hits to tracklets on the chip."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trackfpga.config.section import ONE_OR_MORE, Section

Side = Literal["near", "far"]
Units = Annotated[
    tuple[Annotated[int, Field(ge=1, le=64)], ...], ONE_OR_MORE, Field(min_length=1, max_length=4)
]


class Frames(Section):
    """The hits that the chip keeps of an event, and the edges that it builds between them."""

    segments: tuple[tuple[int, int], ...] = Field(((1, 8), (8, 16), (16, 24)), min_length=1)
    """First and last vertical layer (1 to 24) of each segment. Each starts where the one before ends."""
    slots: int = Field(8, ge=2, le=10)
    """Most hits in a layer. It is also the longest time that an event holds the pipeline, in cycles."""
    hits_a_tube: int = Field(2, ge=1, le=2)
    """Hits kept of a tube that repeats. Two particles in one tube are told apart by their isochrones."""
    near: int = Field(2, ge=1, le=10)
    """Candidate edges from a hit to the other half of its double layer."""
    far: int = Field(3, ge=1, le=10)
    """Candidate edges to the neighbouring double layer."""
    long: int = Field(5, ge=1, le=10)
    """Likewise across the gap between stations 4 and 5."""

    @model_validator(mode="after")
    def _segments_follow_on(self) -> Self:
        firsts, lasts = zip(*self.segments, strict=True)
        if firsts[1:] != lasts[:-1] or not all(1 <= a < b <= min(a + 8, 24) for a, b in self.segments):
            raise ValueError("each segment must span 2 to 9 of the layers 1 to 24, from the last one's end")
        if max(self.near, self.far, self.long) > self.slots:
            raise ValueError("near, far and long must not exceed slots")
        return self

    @property
    def layers(self) -> range:
        return range(self.segments[0][0], self.segments[-1][1] + 1)


class Layered(Section):
    """The network. Every layer of the detector has its own weights."""

    rounds: tuple[Annotated[tuple[Side, ...], ONE_OR_MORE, Field(min_length=1, max_length=2)], ...] = Field(
        (("near", "far"), ("near",)), min_length=1, max_length=6
    )
    """The neighbours that a hit aggregates in each round of message passing."""
    message: Units = (8,)
    """Units in each layer of a message's block; the last is the message."""
    node: Units = (5,)
    """Likewise for a hit's new state."""
    output: Units = (12,)
    """Hidden units before an edge's logit."""


class Trigger(Section):
    """The design for `method: trigger`."""

    frames: Frames = Frames()
    network: Layered = Layered()
    activation_bits: int = Field(6, ge=3, le=12)
    """Bits of each activation, which runs from 0 to 4."""
    weight_fraction: int = Field(4, ge=0, le=10)
    """Fractional bits of a weight."""
    threshold: float = Field(0.2, gt=0, lt=1)
    """Lowest score of an edge on a tracklet."""
