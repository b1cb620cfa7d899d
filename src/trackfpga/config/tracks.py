"""The config keys of the whole-track finder."""

from typing import Annotated, Literal

from pydantic import Field

from trackfpga.config.section import Section

MOST_MERGE_HITS = 4


class StereoGraph(Section):
    """Which pairs of hits, from all 48 layers, become an edge."""

    max_skip: int = Field(1, ge=0, le=4)
    """Layers that an edge may jump over."""
    neighbours: int = Field(5, ge=1, le=100)
    """Most edges that a hit receives from one layer. It keeps a busy event's graph linear in its hits."""
    min_momentum: float = Field(0.5, gt=0)
    """The edges of a particle from the target are kept down to this momentum, GeV/c."""
    times: bool = False
    """Whether the network also sees a stream's times and pulse lengths, and how crowded the hits lie."""
    truth_min_pz: float = Field(0.0, ge=0)
    """The network learns to reject the edges of particles below this true pz, GeV/c."""


class Following(Section):
    """From seeds to fitted tracks."""

    target_spread: float = Field(1.0, gt=0)
    """How far a seed is expected to miss the target, cm."""
    beam: int = Field(24, ge=1, le=1000)
    """Most paths kept from one layer to the next."""
    beam_depth: float = Field(8.0, gt=0)
    """A path is dropped once its score is this far below the best."""
    merge_hits: int = Field(1, ge=1, le=MOST_MERGE_HITS)
    """Of the paths that end in this many equal hits, only the best goes on. A stream always takes 4."""
    max_chi2: float = Field(16.0, gt=0)
    """Largest chi-square of one hit."""
    background: float = Field(0.1, gt=0)
    """Unrelated hits for each cm of a layer, which a path's score is measured against."""
    crowding: float = Field(1.5, ge=0)
    """Where this times the density of the hits nearby is higher, as in a shower, it counts in its place."""
    hole_cost: float = Field(3.0, ge=0)
    """Score lost for a crossed layer without a hit."""
    max_holes: int = Field(5, ge=0)
    """Most such layers in a row."""
    gap_cost: float = Field(10.0, ge=0)
    """Score lost for going on after seven layers or more without a hit."""
    scattering: float = Field(1.8, gt=0)
    """Following allows for this many times a pion's scattering, to keep slow protons and the tails."""
    field_roughness: float = Field(0.3, ge=0)
    """Random share of each cm's bending that following allows for. The final fit chooses its own."""
    min_hits: int = Field(12, ge=6)
    """Fewest hits on a track."""
    min_hit_score: float = 2.5
    """Lowest score of a track, for each of its hits."""
    min_seed_score: float = Field(0.0, ge=0)
    """A seed is given up unless its first pass, upstream, scores more than this."""
    decay_odds: float = Field(1.0, gt=0)
    """A track is cut in two at a kink that is this much likelier to be a new particle than the same one."""
    rounds: int = Field(2, ge=1)
    """Passes over the seeds. Each works on the hits that the earlier ones left."""


class NetworkFinder(Following):
    """Seeds from the network: chains of its best edges."""

    threshold: float = Field(0.6, gt=0, lt=1)
    """Lowest score of an edge in a chain."""
    seed_hits: int = Field(10, ge=4)
    """Chains are cut into seeds of this many hits."""
    max_covered: float = Field(0.8, ge=0, lt=1)
    """A seed is skipped if a larger share of its hits is on a candidate already."""


class ClassicalFinder(Following):
    """The baseline, with no network: track following from single hits and the target."""

    layers: tuple[Annotated[int, Field(ge=1, le=48)], ...] = Field(
        (16, 15, 8, 7, 32, 31, 24, 23, 48, 47, 40, 39), min_length=1
    )
    """The layers whose hits are seeds, in the order in which they are tried."""
    merge_hits: int = Field(MOST_MERGE_HITS, ge=1, le=MOST_MERGE_HITS)
    """Of the paths that end in this many equal hits, only the best goes on. So short a seed leaves the
    momentum open, and paths that meet in one hit may differ in it."""
    max_holes: int = Field(3, ge=0)
    """Most crossed layers in a row without a hit."""


class Tracks(Section):
    """The whole-track finder, for `method: kalman`."""

    finder: Literal["network", "classical"] = "network"
    """Where `track` takes its seeds from. `evaluate` measures both."""
    covariance: bool = False
    """Whether the table of fitted tracks has their covariance, in 15 more columns."""
    graph: StereoGraph = StereoGraph()
    network: NetworkFinder = NetworkFinder()
    classical: ClassicalFinder = ClassicalFinder()
