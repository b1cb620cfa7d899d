"""The config keys of a PANDA run's conditions, of its simulator, and of the graphs of `tracklets`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trackfpga.config.section import ONE_OR_MORE, Section

BeamMomentum = Annotated[float, Field(ge=0.5, le=20)]
Resolution = Annotated[float, Field(ge=0.001, le=0.1)]


class Conditions(Section):
    """The state of PANDA's tracker in a run. The simulator, the graphs and the fit all read it."""

    beam_momentum: BeamMomentum | None = None
    """GeV/c; it sets both magnets. Null assumes 8.9, and fitted momenta then come with a warning."""
    field_map: Path | None = None
    """A table of `x, y, z` (cm) and `bx, by, bz` (T) on a grid, in place of the dipole's own shape."""
    alignment: Path | None = None
    """A table of `layer_id, dx, dy, dz` (cm): where the wires are, less where the geometry has them."""
    dead_tubes: Path | None = None
    """A table of `tube_id`. No hit is expected of these tubes, and any that they give is left out."""
    drift: Path | None = None
    """For streams: a table of `radius` (cm) and its drift `time` (ns). Null is a curve up to 130 ns."""
    time_offsets: Path | None = None
    """For streams: a table of `tube_id` and its `offset`, the ns by which its times are late."""
    resolution: Annotated[tuple[Resolution, ...], ONE_OR_MORE, Field(min_length=1)] = (
        *(0.0168, 0.0129, 0.0101),
        *(0.008, 0.0066, 0.0065),
    )
    """Of the isochrone, cm: one value, or several at even steps from the wire to the wall."""

    @property
    def tables(self) -> dict[str, Path]:
        """Those that are named, by their keys."""
        keys = "field_map", "alignment", "dead_tubes", "drift", "time_offsets"
        return {key: path for key in keys if (path := getattr(self, key))}

    @property
    def assumed(self) -> bool:
        """Whether nothing says how strong the field was."""
        return self.beam_momentum is None and self.field_map is None


class Simulation(Section):
    """The number of events, the gun, collisions and faults of PANDA's simulator, and TrackML's pile-up."""

    events: int = Field(1000, ge=1)
    """Number of events."""
    collisions: float | None = Field(None, ge=0, le=1)
    """Share of the events that are antiproton-proton collisions; the rest come from the muon gun. Null is 1
    with `hepmc`, and else 0. Collisions need the extra `collisions`."""
    hepmc: Path | None = None
    """A HepMC file to take the collisions from, in the laboratory's frame. Null lets Pythia 8 make them."""
    beam_momenta: Annotated[tuple[BeamMomentum, ...], ONE_OR_MORE] = ()
    """For training: equal shares of the events are made at these, in place of `conditions.beam_momentum`."""
    pileup: Annotated[tuple[Annotated[float, Field(ge=0, le=500)], ...], ONE_OR_MORE] = ()
    """For TrackML: the mean number of collisions in an event; events take several values in turn. With it,
    ACTS simulates whole events, which needs the extra `acts`. With none, the events are ideal toys."""
    pixels_only: float = Field(0.0, ge=0, le=1)
    """Share of those whole events that keep no strip hits."""
    rate: float | None = Field(None, ge=1e-4, le=1000)
    """Events a microsecond (MHz), as a mean over the beam's bursts and gaps. With it, the simulator gives a
    triggerless stream in place of framed events."""
    rates: Annotated[tuple[Annotated[float, Field(ge=0, le=1000)], ...], ONE_OR_MORE] = ()
    """For training: equal shares of the events become streams at these rates. 0 leaves a share framed,
    and `method: kalman` is evaluated on those."""
    noise_rate: float = Field(1.0, ge=0, le=10_000)
    """Of each tube in a stream, kHz."""
    particles: int = Field(6, ge=0, le=1000)
    """Muons an event, half of each charge."""
    fewest_particles: int | None = Field(None, ge=0)
    """With this, each event has any number of muons from here to `particles`."""
    momentum: tuple[float, float] = (1.0, 10.0)
    """Range of their momenta, GeV/c."""
    polar_angle: tuple[float, float] = (0.5, 10.0)
    """Range of their polar angles, degrees."""
    secondaries: bool = True
    """Whether particles knock electrons out of the material, and those of collisions decay and interact."""
    noise: float = Field(0.0, ge=0, le=100)
    """Noise hits for each hit of a particle."""
    inefficiency: float = Field(0.0, ge=0, lt=1)
    """Share of the particles' hits that is lost."""
    one_hit_per_tube: bool = False
    """Whether a tube gives only the hit nearest to its wire, as its electronics do. PandaRoot gives all."""

    @property
    def collision_share(self) -> float:
        return float(bool(self.hepmc)) if self.collisions is None else self.collisions

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        if (self.fewest_particles or 0) > self.particles:
            raise ValueError("fewest_particles must not exceed particles")
        if self.rates and self.rate:
            raise ValueError("give rate or rates, and not both")
        if not 0 < self.momentum[0] <= self.momentum[1]:
            raise ValueError("momentum must be [low, high], both above 0")
        if not 0 <= self.polar_angle[0] <= self.polar_angle[1] < 90:
            raise ValueError("polar_angle must be [low, high], from 0 to below 90")
        return self


class Filters(Section):
    """The hit filters of `tracklets`. Skewed layers always go; the two filters here use the truth."""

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
