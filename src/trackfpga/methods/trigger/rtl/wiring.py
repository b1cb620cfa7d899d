"""What the trigger's phases share: the netlist, and the signals that one phase leaves for the next."""

from typing import NamedTuple

from trackfpga.methods.trigger.fixed import FixedTrigger as FixedLayered
from trackfpga.methods.trigger.rtl.lanes import lane_modules, module_name
from trackfpga.methods.trigger.rtl.netlist import Netlist, Signal, packed

ADDRESS, TRUE = 5, "1'b1"


class Edge(NamedTuple):
    valid: Signal
    other: Signal
    """The other hit's address."""
    offset: Signal
    iso: Signal
    """The other hit's."""


class Wiring:
    """The dicts are by detector layer, or by layer and heading."""

    starting: Signal
    addresses: Signal
    """Of all the frame's slots."""

    def __init__(self, fixed: FixedLayered, threshold: float) -> None:
        self.fixed, self.frames, self.layers = fixed, fixed.frames, fixed.frames.layers
        self.logit_cut, self.lanes, self.net = fixed.logit_cut(threshold), lane_modules(fixed), Netlist()
        self.decoding = self.cycles("angle") + 1
        self.frame: dict[str, Signal] = {}  # the framer's outputs, by name
        self.incoming: dict[int, tuple[Signal, Signal, str, int]] = {}  # how to write a ring of kept hits
        self.hits: dict[int, Signal] = {}
        self.overflow: dict[int, Signal] = {}
        self.own: dict[int, Signal] = {}  # the slot's {word, drift, angle}
        self.own_valid: dict[int, Signal] = {}
        self.iso: dict[int, Signal] = {}
        self.angle: dict[int, Signal] = {}  # the network's coarse one
        self.edges: dict[tuple[int, int], list[Edge]] = {}
        self.state: dict[int, list[Signal]] = {}
        self.others: dict[tuple[int, int], list[Signal]] = {}  # the state at each edge's other end
        self.links: dict[int, dict[str, Signal]] = {}  # the matchers' outputs
        self.labels: dict[int, list[Signal]] = {layer: [] for layer in self.layers}

    def cycles(self, block: str) -> int:
        return max((lane.cycles for lane in self.lanes[block].values()), default=0)

    def lane(self, block: str, layer: int, name: str, time: int, bits: int, *row: object) -> Signal:
        result = self.net.wire(name, bits, time + self.cycles(block))
        self.net.instance(
            module_name(block, layer), f"{name}_lane", {}, 0, **{"in": packed(*row), "out": result}
        )
        return result

    def slot_at(self, time: int) -> tuple[Signal, Signal]:
        """Whether a slot passes at `time`, and its address."""
        return self.net.at(self.frame["valid"], time, clear="reset"), self.net.at(self.frame["address"], time)

    def ring(
        self, name: str, write: Signal, address: Signal, written: object, bits: int, wanted: list[Signal]
    ) -> list[Signal]:
        found = [self.net.wire(f"{name}_read{port}", bits, one.time) for port, one in enumerate(wanted)]
        ports = {
            "write": write,
            "address": address,
            "written": written,
            "wanted": packed(*wanted),
            "found": packed(*found),
        }
        # Eight LUTs hold 32 words of 14 bits.
        self.net.instance(
            "trackfpga_ring",
            name,
            {"WIDTH": bits, "PORTS": len(wanted)},
            len(wanted) * 8 * -(-bits // 14),
            **ports,
        )
        return found
