"""Every config key, with its unit and default. Unknown keys are errors."""

import re
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from trackfpga.config.hardware import Hardware
from trackfpga.config.section import ONE_OR_MORE, Section
from trackfpga.config.studies import Scan, Tune
from trackfpga.config.tracks import Tracks
from trackfpga.config.trigger import Trigger
from trackfpga.files import FORMAT_VERSION

Paths = Annotated[tuple[Path, ...], ONE_OR_MORE]


class Data(Section):
    """Where the hits come from. Relative paths start at the working directory."""

    train: Paths = ()
    """Files or folders of hits with truth. With none, `simulation` makes the events."""
    evaluate: Paths = ()
    """Files or folders of hits with truth to evaluate on. With none, the test share of the events serves."""


class Simulation(Section):
    """The fast simulator's particle gun and detector faults."""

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


class Network(Section):
    """The interaction network. Each segment gets its own."""

    width: int = Field(6, ge=1, le=256)
    """Units in each hidden layer."""
    rounds: int = Field(1, ge=1, le=32)
    """Rounds of message passing, each with its own weights. Firmware takes one."""
    latent: int | None = Field(None, ge=1, le=256)
    """Features of a message and of an updated node. Null keeps the inputs' numbers, as firmware does."""
    both_ways: bool = False
    """Whether a node also sums the edges that leave it, apart from those that arrive. Firmware does not."""
    scaling: Literal["fitted", "thesis"] = "fitted"
    """Input scaling: fitted to the training graphs, or the thesis's x/20, z/100 and theta/0.1."""
    checkpoint: Path | None = None
    """A PyTorch state dict with blocks R1, O and R2, to use in place of training."""


class Training(Section):
    """Adam on the binary cross entropy of the edges."""

    split: tuple[float, float, float] = (0.8, 0.1, 0.1)
    """Shares of the events for training, validation and test."""
    max_events: int | None = Field(None, ge=1)
    """Train on at most this many events. Null takes the whole training share."""
    epochs: int = Field(40, ge=1)
    """Most passes over the training graphs."""
    patience: int = Field(10, ge=1)
    """Stop after this many epochs without a lower validation loss."""
    batch_size: int = Field(32, ge=1)
    """Graphs a step."""
    learning_rate: float = Field(0.01, gt=0)
    """Adam's first learning rate."""
    decay: float = Field(0.86, gt=0, le=1)
    """Factor on the learning rate, applied every `decay_every` epochs."""
    decay_every: int = Field(3, ge=1)
    """Epochs between decays."""
    starts: int = Field(1, ge=1)
    """Random initialisations to try for a tenth of the epochs; the best one trains on."""
    device: str = "cpu"
    """The torch device to train on, such as `cuda` or `cuda:1`."""

    @model_validator(mode="after")
    def _split_is_whole(self) -> Self:
        if min(self.split) <= 0 or abs(sum(self.split) - 1) > 1e-6:
            raise ValueError("split must be three shares above 0 that add up to 1")
        return self


class Tracking(Section):
    """From scored edges to tracklets."""

    method: Literal["matching", "components"] = "matching"
    """`components` joins all passing edges, as the thesis does; `matching` keeps one to and from each hit."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """Lowest passing score. Null takes the one where purity equals efficiency on the validation events."""
    min_hits: int = Field(3, ge=2)
    """Fewest hits on a tracklet."""


class Aware(Section):
    """Training that goes on in integers, after the widths are chosen. It also prunes."""

    epochs: int = Field(0, ge=0)
    """Passes over the training graphs. With none, the rounded weights stay."""
    learning_rate: float = Field(0.003, gt=0)
    """Adam's first learning rate. It falls to a thirtieth by the last epoch."""
    lut_price: float = Field(0.0, ge=0)
    """Cross entropy that 1,000 LUTs are worth: those of one edge lane, or of the whole trigger."""
    weight_digits: int | None = Field(None, ge=1, le=3)
    """Most powers of two that a weight is made of; each takes an adder. Null allows any integer."""


class Quantization(Section):
    """From floating point to integers."""

    tolerance: float = Field(0.005, gt=0, lt=1)
    """Mean score difference from the float network that the calibrated widths may cause."""
    precision: str | None = Field(None, pattern=r"^ap_fixed< ?\d{1,2}, ?\d{1,2} ?>$")
    """One type for every tensor, such as `ap_fixed<16,8>`, in place of calibrated widths."""
    bits: int | None = Field(None, ge=3, le=16)
    """One width for every tensor, each with its own point. For whole tracks, null makes no integer model."""
    aware: Aware = Aware()

    @model_validator(mode="after")
    def _precision_fits(self) -> Self:
        if self.bits and self.precision:
            raise ValueError("give either precision or bits")
        if self.uniform_bits and not (
            2 <= self.uniform_bits[0] <= 24 and 1 <= self.uniform_bits[1] <= self.uniform_bits[0]
        ):
            raise ValueError("precision must be ap_fixed<W,I> with W from 2 to 24 and I from 1 to W")
        return self

    @property
    def uniform_bits(self) -> tuple[int, ...]:
        """W and I of `precision`; empty for calibrated widths."""
        return tuple(map(int, re.findall(r"\d+", self.precision or "")))


class Targets(Section):
    """Limits that the summary holds the figures against. A miss is shown, and does not fail the run."""

    auc: tuple[float, ...] = ()
    """Lowest edge AUC, for each segment."""
    purity: float | None = None
    """Lowest tracklet purity."""
    coverage: float | None = None
    """Lowest tracklet coverage."""
    ghost_rate: float | None = None
    """Highest share of ghosts."""
    auc_loss: float | None = None
    """Highest AUC difference between `fixed` and `torch`."""
    score_difference: float | None = None
    """Highest mean score difference between them."""
    fully_found: float | None = None
    """Lowest share of the true tracklets that is fully found."""
    efficiency: float | None = None
    """Lowest efficiency for whole tracks."""
    clone_rate: float | None = None
    """Highest share of clones among them."""
    momentum_error: float | None = None
    """Highest median relative error of their momenta above 1 GeV/c."""
    latency_cycles: int | None = None
    """Highest latency of a core."""
    interval_cycles: float | None = None
    """Highest interval of a core."""
    lut_share: float | None = None
    """Highest share of the device's LUTs for a core, from 0 to 1."""
    dsp_share: float | None = None
    """Likewise for DSPs."""
    delay_ns: float | None = None
    """Longest path, ns."""
    minutes: float | None = None
    """Longest time to generate, verify and synthesise the Verilog."""


_GRAPH_CORE = [
    f"hardware.{key}"
    for key in ("max_nodes", "max_edges", "size_rule", "lanes", "node_lanes", "timed_graph", "hls")
]
_CALIBRATION = ["quantization.tolerance", "quantization.precision"]
UNREAD = {
    "tracklets": ["tracks", "trigger"],
    "tracks": ["filters", "graphs", "tracking", "hardware", "trigger", *_CALIBRATION],
    "chip-tracklets": [
        "filters",
        "graphs",
        "tracking",
        "tracks",
        "network",
        *_GRAPH_CORE,
        *_CALIBRATION,
        "quantization.bits",
    ],
}
"""The keys that have no effect, by what a design finds."""


class Design(Section):
    """The keys that travel with a trained model."""

    name: str = "trackfpga"
    """A label for tables and reports."""
    detector: Literal["panda-fts"] = "panda-fts"
    """The detector that the hits come from."""
    finds: Literal["tracklets", "tracks", "chip-tracklets"] = "tracklets"
    """`tracklets` is the thesis's route, whose firmware scores edges. `tracks` finds whole tracks on the
    host. `chip-tracklets` is the trigger: firmware from hits to tracklets."""
    filters: Filters = Filters()
    graphs: GraphRules = GraphRules()
    tracking: Tracking = Tracking()
    tracks: Tracks = Tracks()
    trigger: Trigger = Trigger()
    hardware: Hardware = Hardware()

    @model_validator(mode="after")
    def _sections_are_read(self) -> Self:
        defaults = type(self).model_construct()
        for key in UNREAD[self.finds]:
            if hasattr(self, key.split(".")[0]) and attrgetter(key)(self) != attrgetter(key)(defaults):
                raise ValueError(f"`{key}` has no effect with `finds: {self.finds}`")
        return self

    def in_effect(self) -> dict[str, Any]:
        """Return the keys that are read. Only those are stored, so the other defaults may change."""
        return self.model_dump(mode="json", exclude=set(UNREAD[self.finds]))

    @property
    def spans(self) -> dict[int, tuple[int, int]]:
        """The first and last layer of each segment, by its number."""
        if self.finds == "chip-tracklets":  # one graph, which the segments cut only when it is labelled
            return {0: (self.trigger.frames.layers[0], self.trigger.frames.layers[-1])}
        return {0: (1, 48)} if self.finds == "tracks" else self.graphs.spans

    @property
    def backends(self) -> list[str]:
        """Those of `hardware.backends` that can build this design."""
        able = {"tracklets": ("hls", "rtl"), "chip-tracklets": ("rtl",), "tracks": ()}[self.finds]
        return [backend for backend in self.hardware.backends if backend in able]


class Config(Design):
    """A whole run."""

    format_version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    """The version of this schema."""
    seed: int = Field(1, ge=0)
    """Seeds the simulator, the split and the training."""
    data: Data = Data()
    simulation: Simulation = Simulation()
    network: Network = Network()
    training: Training = Training()
    quantization: Quantization = Quantization()
    targets: Targets = Targets()
    tune: Tune = Tune()
    scan: Scan = Scan()

    @model_validator(mode="after")
    def _network_suits_its_job(self) -> Self:
        network = self.network
        if self.finds == "tracklets" and (network.rounds > 1 or network.latent or network.both_ways):
            raise ValueError(
                "network.rounds, latent and both_ways need `finds: tracks`, as firmware lacks them"
            )
        if self.finds == "tracks" and self.quantization.aware.epochs and not self.quantization.bits:
            raise ValueError("for whole tracks, quantization.aware needs quantization.bits")
        if self.finds == "tracks" and (network.checkpoint or network.scaling == "thesis"):
            raise ValueError("network.checkpoint and the thesis's scaling need `finds: tracklets`")
        return self
