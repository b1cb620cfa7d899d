"""The config keys of the design that goes from the triggerless stream to fitted tracks on the chip."""

from typing import Annotated, Literal

from pydantic import Field

from trackfpga.config.section import Section

Gate = Annotated[float, Field(gt=0, le=0.5)]


class Cuts(Section):
    """What a candidate needs to reach the network. Each is a register of the chip."""

    lateness: int = Field(40, ge=0, le=255)
    """Cycles by which a hit may reach the chip after its time. A later one is dropped."""
    line_votes: int = Field(9, ge=0, le=18)
    """Fewest votes for a line in the top view of stations 1-2. Each of six layers has up to three."""
    line_margin: int = Field(1, ge=0, le=18)
    """Votes by which a line must beat an equal one that was just found, to be followed too."""
    front_hits: int = Field(7, ge=0, le=16)
    """Fewest hits in stations 1-2."""
    middle_hits: int = Field(5, ge=0, le=16)
    """Fewest hits in stations 3-4, unless the track passes above or below them."""
    back_hits: int = Field(7, ge=0, le=16)
    """Fewest hits in stations 5-6. With fewer, the track ends before them."""
    gates: tuple[Gate, Gate, Gate, Gate, Gate, Gate] = (0.14, 0.07, 0.22, 0.08, 0.28, 0.09)
    """Largest residual of a hit in the two fits each of stations 1-2, 3-4 and 5-6, cm."""
    shared_hits: int = Field(5, ge=1, le=17)
    """Of two tracks that share so many hits in stations 1-2, only the better is put out. 17 keeps both."""


class Online(Section):
    """The design for `method: online`. All of it may be set on a trained model."""

    cuts: Cuts = Cuts()
    chooser: Literal["network", "cuts"] = "network"
    """What scores the candidates. `cuts` counts hits, less silent tubes and residuals."""
    threshold: float = Field(0.5, ge=1e-6, le=1 - 1e-6)
    """Lowest score of a track, by the network."""
    least_count: int = Field(3, ge=-100, le=48)
    """Likewise by `cuts`."""
