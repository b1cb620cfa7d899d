"""The config keys of PANDA's simulator, and of the thesis's graphs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from trackfpga.config.section import Section


class Simulation(Section):
    """The number of events, and the particle gun and faults of PANDA's simulator."""

    events: int = Field(1000, ge=1)
    """Number of events."""
    particles: int = Field(6, ge=0, le=1000)
    """Muons an event, half of each charge."""
    fewest_particles: int | None = Field(None, ge=0)
    """With this, each event has any number of muons from here to `particles`."""
    momentum: tuple[float, float] = (1.0, 10.0)
    """Range of their momenta, GeV/c."""
    polar_angle: tuple[float, float] = (0.5, 10.0)
    """Range of their polar angles, degrees."""
    secondaries: bool = True
    """Whether particles knock electrons out of the material."""
    noise: float = Field(0.0, ge=0, le=100)
    """Noise hits for each hit of a particle."""
    inefficiency: float = Field(0.0, ge=0, lt=1)
    """Share of the particles' hits that is lost."""

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        if (self.fewest_particles or 0) > self.particles:
            raise ValueError("fewest_particles must not exceed particles")
        if not 0 < self.momentum[0] <= self.momentum[1]:
            raise ValueError("momentum must be [low, high], both above 0")
        if not 0 <= self.polar_angle[0] <= self.polar_angle[1] < 90:
            raise ValueError("polar_angle must be [low, high], from 0 to below 90")
        return self


class Filters(Section):
    """The thesis's hit filters. Skewed layers always go; the two filters here use the truth."""

    truth_min_pz: float | None = 0.001
    """Drop particles whose mean true pz is below this, GeV/c. Null keeps all."""
    truth_one_hit_per_layer: bool = True
    """Keep only a particle's lowest hit_id in each layer."""

    @property
    def use_truth(self) -> bool:
        return self.truth_min_pz is not None or self.truth_one_hit_per_layer


class GraphRules(Section):
    """Which hits become a graph, and which pairs of them an edge."""

    segments: tuple[tuple[int, int], ...] = ((1, 8), (8, 16), (16, 24))
    """First and last vertical layer (1 to 24) of segments 1, 2, ... None gives segment 0, the full graph."""
    max_slope: float = Field(2.0, gt=0)
    """Largest abs(dx/dz) of an edge."""
    features: tuple[Literal["x", "z", "theta", "iso"], ...] = Field(("x", "z"), min_length=1)
    """Node features, cm and radians. Edge features are their differences, receiver minus sender."""

    @model_validator(mode="after")
    def _segments_span_layers(self) -> Self:
        if not all(1 <= first < last <= 24 for first, last in self.segments):
            raise ValueError("each segment must be [first, last] with 1 <= first < last <= 24")
        return self

    @property
    def spans(self) -> dict[int, tuple[int, int]]:
        """The first and last layer of each segment, by its number."""
        return dict(enumerate(self.segments, start=1)) or {0: (1, 24)}
