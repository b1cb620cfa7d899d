"""What every back end is generated from."""

from collections.abc import Sequence
from dataclasses import dataclass

from trackfpga.config import Design, Hardware
from trackfpga.config.schema import ABLE
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Capacity
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.nn.model import Model

TRIGGER, TRIPLETS, ENCODER = "trigger", "triplets", "encoder"
IN_FLOATS = ("torch", "opencl", "onnx")
ONLY_CORE = {"trigger": TRIGGER, "triplets": TRIPLETS, "transformer": ENCODER}
"""By method. The others have a core for each segment."""


@dataclass(frozen=True)
class Named:
    """All that a synthesis tool needs to know of a core."""

    name: str
    hardware: Hardware


@dataclass(frozen=True)
class Core(Named):
    """The firmware that scores one segment's edges."""

    fixed: FixedInteraction
    threshold: float
    features: tuple[Sequence[str], Sequence[str]]
    """The names of a node's and of an edge's."""
    capacity: Capacity

    @property
    def timed_graph(self) -> Capacity:
        return Capacity(*map(min, self.hardware.timed_graph, self.capacity))


def require_backend(design: Design, backend: str) -> None:
    """Refuse a back end that cannot build the design."""
    if backend not in (able := ABLE[design.method]):
        raise InputError(
            f"{design.name}, with `method: {design.method}`, has no firmware for `{backend}`. "
            f"Use the back end {' or '.join(able)}."
        )


def require_circuit_size(weights: int) -> None:
    if weights > limits.LANE_WEIGHTS:
        raise InputError(
            f"The network has {weights:,} weights, "
            f"and hls and rtl write out at most {limits.LANE_WEIGHTS:,}. "
            "Use a smaller network, or another back end."
        )


def named_cores(model: Model) -> list[Named]:
    only = ONLY_CORE.get(model.design.method)
    return [
        Named(name, model.design.hardware)
        for name in ([only] if only else map("segment{}".format, model.segments))
    ]


def cores_of(model: Model) -> dict[int, Core]:
    require_backend(model.design, "rtl")
    if model.capacity.nodes > limits.CORE_NODES or model.capacity.edges > limits.CORE_EDGES:
        raise InputError(
            "The graphs need {:,} nodes and {:,} edges, and a core holds at most {:,} and {:,}. "
            "Cut them in sectors, "
            "or use the back end opencl.".format(*model.capacity, limits.CORE_NODES, limits.CORE_EDGES)
        )
    cores = {}
    for number, segment in model.segments.items():
        fixed = segment.fixed(FixedInteraction)
        if fixed.wiring.both_ways:
            raise InputError(
                "hls and rtl cannot sum both ways. Use opencl, or train without `network.both_ways`."
            )
        require_circuit_size(sum(map(fixed.products, fixed.blocks)))
        nodes, edges = ([f"feature{place}" for place in range(count)] for count in fixed.scaling.sizes)
        cores[number] = Core(
            name=f"segment{number}",
            fixed=fixed,
            threshold=model.threshold(number),
            features=model.detector.feature_names(model.design) or (nodes, edges),
            capacity=model.capacity,
            hardware=model.design.hardware,
        )
    return cores
