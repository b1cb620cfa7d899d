"""The whole config. Every key has a unit and a default, and unknown keys are errors."""

from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from trackfpga.config.acts import Acts
from trackfpga.config.following import Following
from trackfpga.config.hardware import Hardware
from trackfpga.config.learning import Network, Quantization, Training
from trackfpga.config.methods import MethodSpec, built_in_methods, find_method
from trackfpga.config.online import Online
from trackfpga.config.panda import Conditions, Filters, GraphRules, Simulation
from trackfpga.config.pixels import PixelGraph
from trackfpga.config.redvid import Redvid
from trackfpga.config.section import ONE_OR_MORE, Section, is_under
from trackfpga.config.studies import Scan, Tune
from trackfpga.config.targets import Targets
from trackfpga.config.tracks import Tracks
from trackfpga.config.transformer import Transformer
from trackfpga.config.trigger import Trigger
from trackfpga.config.triplets import Triplets
from trackfpga.core.files import FORMAT_VERSION

Paths = Annotated[tuple[Path, ...], ONE_OR_MORE]


class Data(Section):
    """Where the hits come from. Relative paths start at the working directory."""

    train: Paths = ()
    """Files or folders of hits with truth. With none, the detector's simulator makes the events."""
    evaluate: Paths = ()
    """Files or folders of hits with truth to evaluate on. With none, the test share of the events serves."""
    truth_min_pt: float | None = Field(None, gt=0)
    """Keep only the hits of particles above this true pT, GeV/c. It uses the truth, and removes all noise."""
    small_events: tuple[PositiveInt, PositiveInt] | None = None
    """Deal each event's particles of four hits or more into small events, of this few to this many. Event 7
    gives events 7000, 7001, and so on. It uses the truth."""

    @model_validator(mode="after")
    def _range_ascends(self) -> Self:
        if self.small_events and self.small_events[0] > self.small_events[1]:
            raise ValueError("small_events must be [fewest, most]")
        return self


class Report(Section):
    """What the page shows."""

    events: Annotated[tuple[int, ...], ONE_OR_MORE, Field(max_length=20)] = ()
    """The event_id of each event to display. With none, the first two are shown."""


class Tracking(Section):
    """From scored edges to tracklets or tracks."""

    method: Literal["matching", "components"] = "matching"
    """`components` joins all passing edges; `matching` keeps one to and one from each hit."""
    threshold: float | None = Field(None, gt=0, lt=1)
    """Lowest passing score. Null takes the one where purity equals efficiency on the validation events."""
    min_hits: int = Field(3, ge=2)
    """Fewest hits on one."""


@cache
def _keys_of_others(own: tuple[str, ...]) -> list[str]:
    """Return what other methods declare: a whole section if `own` has none of it, unless all share it."""
    declared = (key for spec in built_in_methods().values() for key in spec.keys)
    keys = (key if is_under(key, ("hardware", "quantization")) else key.split(".")[0] for key in declared)
    return [
        key
        for key in dict.fromkeys(keys)
        if not is_under(key, own) and not any(is_under(part, [key]) for part in own)
    ]


class Design(Section):
    """The keys that travel with a trained model."""

    name: str = "trackfpga"
    """A label for tables and reports."""
    detector: str = "panda-fts"
    """Where the hits come from: `panda-fts`, `trackml`, `velo`, `redvid`, `acts`, `graph-files`, or
    your own."""
    method: str = "tracklets"
    """For PANDA, `tracklets` scores edges on the chip, `kalman` finds whole tracks on the host, `trigger`
    goes from hits to tracklets on the chip, and `online` from the stream to fitted tracks. `edges` scores any
    detector's graphs, `triplets` is for the VELO, and `transformer` takes all hits of an event at once.
    `following` is for TrackML's whole events. A plug-in can add your own."""
    options: dict[str, float] = Field({})
    """Numbers for your own detector or method."""
    conditions: Conditions = Conditions()
    filters: Filters = Filters()
    graphs: GraphRules = GraphRules()
    pixels: PixelGraph = PixelGraph()
    acts: Acts = Acts()
    tracking: Tracking = Tracking()
    tracks: Tracks = Tracks()
    trigger: Trigger = Trigger()
    online: Online = Online()
    following: Following = Following()
    triplets: Triplets = Triplets()
    transformer: Transformer = Transformer()
    hardware: Hardware = Hardware()

    @property
    def spec(self) -> MethodSpec:
        """What its method declares."""
        return find_method(self.method)

    @property
    def unread_keys(self) -> list[str]:
        """Those that only other methods read."""
        return [key for key in _keys_of_others(self.spec.keys) if hasattr(self, key.split(".")[0])]

    @model_validator(mode="after")
    def _keys_are_read(self) -> Self:
        defaults = type(self).model_construct()
        for key in self.unread_keys:
            if attrgetter(key)(self) != attrgetter(key)(defaults):
                raise ValueError(f"`{key}` has no effect with `method: {self.method}`")
        return self

    def in_effect(self) -> dict[str, Any]:
        """Return the keys that are read. Only those are stored, so the other defaults may change."""
        content = self.model_dump(mode="json")
        for *sections, last in (key.split(".") for key in self.unread_keys):
            (content[sections[0]] if sections else content).pop(last)
        return content

    @property
    def backends(self) -> list[str]:
        """Those of `hardware.backends` that can build this design."""
        return [backend for backend in self.hardware.backends if backend in self.spec.backends]


class Config(Design):
    """A whole run. docs/config.md gives each key with its unit and its default.

    Example:
        >>> Config(training={"epochs": 5}).training.epochs
        5
    """

    format_version: int = Field(FORMAT_VERSION, ge=1)
    """The version of this schema."""
    seed: int = Field(1, ge=0, lt=2**63)
    """Seeds the simulator, the split and the training."""
    data: Data = Data()
    simulation: Simulation = Simulation()
    redvid: Redvid = Redvid()
    network: Network = Network()
    training: Training = Training()
    quantization: Quantization = Quantization()
    targets: Targets = Targets()
    report: Report = Report()
    tune: Tune = Tune()
    scan: Scan = Scan()

    @property
    def design(self) -> Design:
        return Design(**{key: getattr(self, key) for key in Design.model_fields})

    @property
    def checkpoints(self) -> list[Path]:
        return list(filter(None, [self.network.checkpoint, self.transformer.checkpoint]))

    @property
    def has_integers(self) -> bool:
        wanted = self.spec.fixed_point != "with bits" or bool(self.quantization.bits)
        return wanted and not self.quantization.skip

    @model_validator(mode="after")
    def _network_suits_its_job(self) -> Self:
        network = self.network
        quantization = self.quantization
        exact = {"hls", "rtl"} & set(self.backends)
        if exact and quantization.skip:
            raise ValueError(
                "`quantization.skip` rules out hls and rtl, so take them from `hardware.backends`"
            )
        if quantization.skip and self.spec.fixed_point == "required":
            raise ValueError(f"`method: {self.method}` needs its fixed-point model, so it cannot be skipped")
        if quantization.aware.epochs and not self.has_integers:
            raise ValueError("quantization.aware needs a fixed-point model, so give quantization.bits")
        if network.checkpoint and network.scaling == "fitted":
            raise ValueError("a checkpoint needs the network.scaling of its training: thesis or identity")
        if quantization.frozen and not (self.hardware.max_nodes and self.hardware.max_edges):
            raise ValueError(
                "`quantization.frozen` needs `hardware.max_nodes` and `max_edges`, which size ports"
            )
        self.spec.check(self)
        return self
