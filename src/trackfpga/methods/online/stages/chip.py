"""What all stages share: the registers, and each layer's hits on their way into the maps."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.detectors.panda.readout import LIGHT_SPEED
from trackfpga.hardware.dataflow.arithmetic import packed, saturated, select
from trackfpga.hardware.dataflow.graph import Graph, Rows, Wire, registered
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.hardware.dataflow.queues import merge
from trackfpga.hardware.dataflow.state import Port, Region, read, setting, write_port
from trackfpga.methods.online.layout import (
    ALL_LAYERS,
    CYCLE_NS,
    SPARE_SLOTS,
    TICK_BITS,
    TIME_BITS,
    TUBE_BITS,
)
from trackfpga.methods.online.registers import NAME, REGISTERS

BUS_DATA_BITS = REGISTERS["tubes"].bits
"""The widest that a stage reads."""


class Hit(NamedTuple):
    """Of one layer. Its time is free of its tube's offset and of the flight from the target."""

    kept: Wire
    column: Wire
    split: Wire
    lower: Wire
    time: Wire
    slot: Wire
    word: Wire
    """The time, and above it the tube."""


def region(name: str, first: int = 0) -> Region:
    return Region(REGISTERS.addresses[name] + first, slice(0, REGISTERS[name].bits))


def slot_of(column: Wire, spare: Wire) -> Wire:
    return select(spare, packed([column[:5], column.graph.wire(SPARE_SLOTS >> 5)]), column)


@lane
def _timing(time: Wire, now: Wire, entry: Wire, lateness: Wire) -> list[Wire]:
    """A hit's corrected time, whether it has come in time, and the fields of its tube's entry."""
    punctual = (now - (time >> TICK_BITS))[: now.width] <= lateness
    corrected = (time - entry[12:].wrapped(12))[:TIME_BITS]
    return [corrected, punctual, slot_of(entry[:9], entry[10])]


@dataclass
class Chip:
    graph: Graph = field(default_factory=lambda: Graph(f"{NAME}_tracker", prefix=NAME))
    hits: list[Hit] = field(default_factory=list)
    ages: dict[Rows | None, int] = field(default_factory=dict)
    """The least cycles from the end of a seed's wait to the entry of its row into each pipeline."""
    counted: dict[str, list[Wire]] = field(default_factory=dict)
    """By counter, the flags that raise it."""
    _settings: dict[tuple[str, int], Wire] = field(default_factory=dict)
    _ports: dict[tuple[int, int], Port] = field(default_factory=dict)

    def __post_init__(self) -> None:
        graph = self.graph
        writes = graph.rows("bus")
        address = graph.input("bus_address", 0, (1 << REGISTERS.address_bits) - 1, writes)
        data = graph.input("bus_data", 0, (1 << BUS_DATA_BITS) - 1, writes)
        self.bus = write_port(writes.valid, address, data, 1)
        self.clear = graph.input("clear", 0, 1)
        graph.stage = "hit"
        self.hits = [self._decoded(layer) for layer in ALL_LAYERS]

    def _decoded(self, layer: int) -> Hit:
        graph, name = self.graph, f"layer{layer + 1}"
        rows = graph.rows(name)
        tube, time, now = (
            graph.input(f"{name}_{part}", 0, (1 << bits) - 1, rows)
            for part, bits in (("tube", TUBE_BITS), ("time", TIME_BITS), ("now", TIME_BITS - TICK_BITS))
        )
        entry = read(self.bus, region("tubes", layer << TUBE_BITS), tube, block=True)
        corrected, punctual, slot = _timing(time, now, entry, self.setting("lateness"))
        alive = rows.valid & entry[11]
        self.count("hits", rows.valid)
        self.count("masked_hits", rows.valid & ~entry[11])
        self.count("late_hits", alive & ~punctual)
        return Hit(
            alive & punctual, entry[:9], entry[9], entry[10], corrected, slot, packed([corrected, tube])
        )

    def setting(self, name: str, place: int = 0) -> Wire:
        if (name, place) not in self._settings:
            register = REGISTERS[name]
            address = REGISTERS.addresses[name] + place
            self._settings[name, place] = setting(self.bus, address, register.bits, signed=register.signed)
        return self._settings[name, place]

    def gate(self, number: int, wider: Wire) -> Wire:
        """Return the gate of a fit, widened for a slow track."""
        return saturated(self.setting("gates", number) + wider, 7)

    def count(self, name: str, flag: Wire) -> None:
        self.counted.setdefault(name, []).append(flag)

    def age(self, *wires: Wire) -> int:
        """Return the least cycles from the end of the seed's wait until a lane can take these wires."""
        return self.ages[next(wire.rows for wire in wires if wire.rows)] + registered(wires)

    def port(self, layer: int, age: int) -> Port:
        """Return a layer's hits, so delayed that a row of this age finds its own the last in their tubes."""
        flight = int(np.ceil((LAYER.z[layer] - LAYER.z[0]) / LIGHT_SPEED / CYCLE_NS))
        if (layer, age) not in self._ports:
            hit = self.hits[layer]
            self._ports[layer, age] = write_port(hit.kept, hit.slot, hit.word, age - flight)
        return self._ports[layer, age]

    def merged(self, sources: list[tuple[Wire, list[Wire]]], depth: int, counter: str) -> list[Wire]:
        """Merge pipelines, count what finds no room, and return the fields."""
        result = merge(sources, depth, self.clear, self.graph.stage)
        arrivals = [self.ages[flag.rows] + own for (flag, _), own in zip(sources, result.cycles, strict=True)]
        self.ages[result.fields[0].rows] = min(arrivals)
        for flag in result.dropped:
            self.count(counter, flag)
        return result.fields
