"""The config keys of the route through triplets of hits."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from trackfpga.config.section import Section

Gap = Annotated[int, Field(ge=1, le=8)]
Units = Annotated[int, Field(ge=1, le=256)]
GAPS = ((2, 2), (1, 2), (2, 1), (3, 2), (2, 3), (2, 4), (4, 2))


class Search(Section):
    """Which triplets the network scores. Modules of the two detector halves alternate along z."""

    mode: Literal["window", "exhaustive", "nearest"] = "window"
    """`nearest` is the fastest, and the one that Verilog can do; it reads `max_kink` and `max_station_hits`.
    `exhaustive` takes every combination of hits, and reads `gaps`. `window` reads `gaps` and the rest."""
    max_kink: float = Field(0.03, gt=0, le=0.031)
    """Largest change of dx/dz plus that of dy/dz at the middle hit."""
    max_station_hits: int = Field(1024, ge=8, le=1024)
    """Hits in a pair of modules that take part. Any more are counted in a warning."""
    gaps: tuple[tuple[Gap, Gap], ...] = Field(GAPS, min_length=1)
    """Modules from the first hit to the middle one, and on to the last. 2 is the neighbour in the same
    half, an odd gap changes halves, and 4 passes a module that saw no hit."""
    phi_window: float = Field(0.7, gt=0, le=3)
    """Largest difference in azimuth from the middle hit, radians. Displaced tracks need a wide one."""
    max_slope: float = Field(0.8, gt=0, le=2)
    """Largest dx/dz and dy/dz."""
    max_residual: float = Field(0.6, gt=0, le=10)
    """Farthest that the middle hit lies from the line through the others, in x and in y, mm."""
    displaced_beyond: float = Field(0.1, gt=0, le=3)
    """A triplet whose first two hits differ by more in azimuth, radians, must be straighter."""
    displaced_residual: float = Field(0.25, gt=0, le=10)
    """`max_residual` for those, mm."""


class Stitching(Section):
    """From scored triplets to tracks."""

    threshold: float = Field(0.03, gt=0, lt=1)
    """Lowest score of a triplet on a track."""
    track_threshold: float = Field(0.15, gt=0, lt=1)
    """Lowest score of a track of one triplet. A longer track needs as much in all."""
    clone_distance: float = Field(0.08, ge=0)
    """Two tracks are one if each points this near the other's end, mm. With 0, none are joined."""
    pick_up_distance: float = Field(0, ge=0, le=1)
    """A track takes a free hit, or another track, that lies this near its line, mm. With 0, none does."""


class SecondPass(Section):
    """A wider search on the host, among the hits that are on no track yet, with a network of its own."""

    hidden: tuple[Units, ...] = Field((), max_length=8)
    """Units in each hidden layer of its network. With none, there is no second pass."""
    gaps: tuple[tuple[Gap, Gap], ...] = Field(GAPS, min_length=1)
    """As for `triplets.search`."""
    max_residual: float = Field(0.45, gt=0, le=2)
    """Farthest that the middle hit lies from the line through the others, mm."""
    keep: int = Field(3, ge=1, le=8)
    """How many of a middle hit's straightest triplets are scored."""
    threshold: float = Field(0.03, gt=0, lt=1)
    """Lowest score of a triplet on a track."""
    track_threshold: float = Field(0.5, gt=0, lt=1)
    """Lowest score of a track of one triplet. It trades ghosts against efficiency."""


class Triplets(Section):
    """The design for `method: triplets`."""

    search: Search = Search()
    features: Literal["window", "nearest"] = "window"
    """The network's inputs. Those of `nearest` need no division, and suit every search."""
    hidden: tuple[Units, ...] = Field((32, 32, 32), min_length=1, max_length=8)
    """Units in each hidden layer of the network."""
    stitching: Stitching = Stitching()
    second_pass: SecondPass = SecondPass()
    crowded_beyond: PositiveInt | None = None
    """In an event of more hits that have times `t`, a track must cross four modules, as in the truth of the
    second upgrade's simulation. A warning counts the shorter tracks, most of which are real. With null,
    three are enough."""
    overlays: tuple[Annotated[int, Field(ge=2, le=20)], ...] = Field((), max_length=20)
    """For each number here, the training and validation events also serve in piles of that many, as one
    crowded event each. 7 minimum-bias events have about 14,000 hits."""

    @model_validator(mode="after")
    def _features_suit_the_search(self) -> Self:
        if self.search.mode == "nearest" and self.features != "nearest":
            raise ValueError("the search `nearest` needs a network trained with `triplets.features: nearest`")
        return self
