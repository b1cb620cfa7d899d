"""The config keys of the REDVID-like generator."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from trackfpga.config.section import ONE_OR_MORE, Section

Places = Annotated[tuple[PositiveFloat, ...], ONE_OR_MORE, Field(max_length=64)]


class Redvid(Section):
    """Tracks from the origin through disks and barrels, in REDVID's arbitrary unit of length."""

    shape: Literal["linear", "helical"] = "linear"
    """A helical track has r = a t, azimuth = d t and z = b t, where d is 1 or -1."""
    tracks: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(le=1000)]] = (10, 50)
    """Fewest and most in an event."""
    smearing: float = Field(0.01, ge=0, le=1)
    """Standard deviation of each coordinate of a hit."""
    disks: Places = (2, 3, 4, 5, 6, 7, 8, 9, 10)
    """Their distances from the origin, on both sides."""
    barrels: Places = ()
    """Radii of open cylinders, which reach as far as the last disk."""
    radius: float = Field(6.0, gt=0)
    """Of the disks. A track's distance from the axis at the last disk is uniform up to it."""

    @model_validator(mode="after")
    def _has_something_to_hit(self) -> Self:
        if self.tracks[0] > self.tracks[1] or not self.disks:
            raise ValueError("tracks must be [fewest, most], and there must be a disk")
        return self
