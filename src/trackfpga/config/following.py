"""The config keys of track following in TrackML's whole events."""

from typing import Annotated

from pydantic import Field

from trackfpga.config.section import Section


class Following(Section):
    """The design for `method: following`."""

    hidden: tuple[Annotated[int, Field(ge=1, le=256)], ...] = Field((24, 16), min_length=1, max_length=8)
    """Units in each hidden layer of the network."""
    threshold: float = Field(0.6, gt=0, lt=1)
    """Lowest score of a track."""
