"""What happens at the core's ports, cycle by cycle. The fixed-point model and the Verilog both take this."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from trackfpga.methods.online.layout import CYCLE_NS, TICK_BITS, TICK_NS, TIME_BITS
from trackfpga.methods.online.loading import tube_places
from trackfpga.methods.online.rtl.player import queued

WRITE_CYCLES = 2
"""Of a write on the bus."""
FLUSH_CYCLES = 256
"""After a reset, nothing is passed on or counted for so long."""
DRAIN_CYCLES = 1024
"""By so long after its last hit, a core that is not stalled has put out all that it will."""
START_NS = 2048.0
"""A fresh core takes every tube to have fired at the time 0, so a stream is best begun after that."""


class Offers(NamedTuple):
    """Hits on their links, by cycle."""

    cycle: np.ndarray
    layer: np.ndarray
    tube: np.ndarray
    time: np.ndarray
    """In ticks, wrapped."""


def _none(*shape: int) -> np.ndarray:
    return np.empty((0, *shape), np.int64)


@dataclass(frozen=True)
class Traffic:
    """Cycle 0 is a reset."""

    offers: Offers
    writes: np.ndarray
    """Rows of the cycle in which a write begins, its address and its data."""
    epoch: int
    """The beam's time in cycle 0, in cycles."""
    cycles: int
    resets: np.ndarray = field(default_factory=_none)
    """Further cycles with `aresetn` low, rising. No write may be under way in one."""
    stalls: np.ndarray = field(default_factory=lambda: _none(2))
    """Rows of the first cycle and the end of each span with `tready` low."""
    arrivals: np.ndarray = field(default_factory=_none)
    """The cycle of each hit, in the order in which `of` got them."""

    @classmethod
    def of(cls, tube_id: np.ndarray, time: np.ndarray, writes: np.ndarray) -> Self:
        """Write the registers, and then offer hits that are in the order of their `time`, in ns.

        A layer's link carries a hit a cycle, so a hit comes in the cycle of its time or waits its turn.
        """
        ticks = ticks_of(time)
        loaded = max(1 + WRITE_CYCLES * (len(writes) + 4), 2 * FLUSH_CYCLES)
        epoch = (int(ticks[0]) >> TICK_BITS if len(ticks) else 0) - loaded
        layer, tube = (own[tube_id - 1] for own in tube_places())
        cycle = queued((ticks >> TICK_BITS) - epoch, layer)
        order = np.argsort(cycle, kind="stable")
        offers = Offers(*(own[order] for own in (cycle, layer, tube, ticks % 2**TIME_BITS)))
        return cls(
            offers, timed(writes, 1), epoch, int(cycle.max(initial=loaded)) + DRAIN_CYCLES, arrivals=cycle
        )


def as_played(time: np.ndarray, start: float = START_NS) -> np.ndarray:
    """Move a stream by whole cycles to `start`, and cut short each pause that lets the core run empty."""
    idle = np.diff(time, prepend=time[:1]) // CYCLE_NS - DRAIN_CYCLES
    return time - CYCLE_NS * (np.cumsum(idle.clip(0)) + time[:1] // CYCLE_NS - start // CYCLE_NS)


def ticks_of(time: np.ndarray) -> np.ndarray:
    return np.floor(time / TICK_NS).astype(np.int64)


def timed(writes: np.ndarray, first: int) -> np.ndarray:
    """Give rows of address and data a cycle each, back to back from `first`."""
    return np.column_stack([first + WRITE_CYCLES * np.arange(len(writes)), writes])
