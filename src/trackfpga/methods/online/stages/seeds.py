"""Lines in the top view of stations 1-2. Two touching tubes give x and t0, and the other layers the slope."""

from typing import NamedTuple

from trackfpga.detectors.panda.geometry import LAYER, PITCH
from trackfpga.hardware.dataflow.arithmetic import (
    any_set,
    fits,
    linear,
    magnitude,
    negative,
    packed,
    saturated,
    select,
)
from trackfpga.hardware.dataflow.graph import Wire, delayed, held, registered
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.hardware.dataflow.queues import wait
from trackfpga.hardware.dataflow.state import Region, history, read
from trackfpga.methods.online.layout import (
    BIN_BITS,
    COLUMN_BITS,
    DOUBLE_Z,
    FINE,
    FRONT_Z,
    ROUGH_SLOPE,
    SEEDING,
    TIME_BITS,
    X_SLOPE,
    layers_of,
    split_columns,
)
from trackfpga.methods.online.stages.chip import Chip, region, slot_of
from trackfpga.methods.online.stages.maps import Crossing
from trackfpga.methods.online.stages.votes import Voter, symmetric, vote

LEAST_GAP, GAP_STEP_BITS = 64, 2
"""The table of pairs has 32 gaps between the wires, across the track, from this one on."""
SEED_FIFO, LINE_FIFO, RECENT_LINES = 8, 8, 4


class Line(NamedTuple):
    x: Wire
    """At `FRONT_Z`."""
    tx: Wire
    start: Wire
    """t0 less `EARLY_TICKS`."""
    lower: Wire
    """Whether a short tube has shown it to be below the beam."""
    votes: Wire


@lane
def _pair(
    column: Wire,
    lower: Wire,
    time: Wire,
    origin: Wire,
    other_origin: Wire,
    step: Wire,
    tilt: Wire,
    others: Wire,
    bus: Wire,
    *,
    second: int,
) -> list[Wire]:
    """Pairs a hit with a later one, `step` columns away in the other layer. Gives the track's x and t0.

    The track is taken to come from the target: `tilt` times x is how far it moves between the two layers.
    """
    other = (column + step)[:8]
    splits = split_columns(0)
    slot = slot_of(other, lower & (other >= splits.start) & (other < splits.stop))[:8]
    later = (read(others, Region(0, slice(0, TIME_BITS), ignored=1), slot, block=True) - time - second)[
        :TIME_BITS
    ]
    wire = packed([column.graph.wire(1 << COLUMN_BITS - 1), column]) - origin
    moved = wire * tilt >> 16
    gap = (packed([column.graph.wire(1 << COLUMN_BITS - 1), other]) - other_origin - wire - moved).wrapped(10)
    gap_index = saturated(magnitude(gap) - LEAST_GAP >> GAP_STEP_BITS, 5)
    entry = read(bus, region("pairs"), packed([later[3:9], gap_index]), block=True)
    drift, radius = entry[:8], entry[8:].wrapped(8)
    x = wire + (moved >> 1) + select(negative(gap), -radius, radius)
    return [fits(later, 9) & any_set(drift), x.wrapped(16), (time - drift)[:TIME_BITS]]


def _seeds(chip: Chip, layer: int) -> list[tuple[Wire, list[Wire]]]:
    """A hit waits out the drift time. Its partner is then in the map, and so is the rest of its track."""
    hit, other = chip.hits[layer], layer ^ 1
    fields = hit.column[:8], hit.lower, hit.time
    row, age = wait(hit.kept, fields, chip.setting("drift_cycles"), f"waited{layer + 1}")
    rows = row[0].rows
    assert rows
    chip.ages[rows] = age
    before = int((LAYER.first_x[other] - LAYER.first_x[layer]) / PITCH + 2) - 2
    tilt = chip.graph.tied(round((LAYER.z[other] - LAYER.z[layer]) / LAYER.z[layer] * 2**16), 9, signed=True)
    origins = chip.setting("origins", layer), chip.setting("origins", other)
    seeds = []
    for step in (before, before + 1):
        columns = chip.graph.tied(step, 2, signed=True)
        found, x, start = _pair(
            *row, *origins, columns, tilt, chip.port(other, age), chip.bus, second=layer % 2
        )
        seeds.append((found & rows.valid, [x, start, row[1]]))
    return seeds


def _line(chip: Chip, double: int) -> Line:
    sources = [seed for layer in layers_of([double]) for seed in _seeds(chip, layer)]
    x, start, lower = chip.merged(sources, SEED_FIFO, "dropped_seeds")
    z = DOUBLE_Z[double]
    slope = linear([(x, FINE / z / ROUGH_SLOPE)])
    voters: dict[int, Voter] = {}
    for other in SEEDING:
        at = Crossing(linear([(x, DOUBLE_Z[other] / z)], tolerance=1), slope)
        shift = (DOUBLE_Z[other] - z) * X_SLOPE / FINE
        voters |= {layer: Voter(at, shift, (lower, lower)) for layer in layers_of([other]) if other != double}
    bin_slope = 2**BIN_BITS / max(abs(float(voter.shift)) for voter in voters.values())
    turn, votes = vote(chip, voters, start, symmetric(96, bin_slope, 0.3), bonus=(2,))
    at_front = linear([(x, FRONT_Z / z), (turn, (FRONT_Z - z) * X_SLOPE / FINE)], tolerance=1)
    tx = linear([(x, FINE / z / X_SLOPE)]) + turn
    return Line(at_front.wrapped(16), tx.wrapped(14), start, lower, votes)


@lane
def _is_copy(x: Wire, tx: Wire, start: Wire, lower: Wire, votes: Wire, *earlier: Wire) -> list[Wire]:
    """Whether one of some earlier lines is the same, and has at least so many votes."""
    copies = []
    for first in range(0, len(earlier), 5):
        other = Line(*earlier[first : first + 5])
        near = fits(x - other.x, 5, signed=True) & fits(tx - other.tx, 7, signed=True)
        at_once = fits((start - other.start).wrapped(start.width), 6, signed=True)
        copies.append(held(near) & held(at_once) & lower.equals(other.lower) & (other.votes >= votes))
    return [any_set(packed(copies))]


def lines(chip: Chip) -> Line:
    """Return the lines of all four vertical double layers, without those that another has just found."""
    chip.graph.stage = "line"
    found = [_line(chip, double) for double in SEEDING]
    short = [line._replace(start=line.start[:14]) for line in found]
    passing = [line.x.rows.valid & (line.votes >= chip.setting("line_votes")) for line in found]  # type: ignore[union-attr]
    claims = [line._replace(votes=line.votes - chip.setting("line_margin") + 1) for line in short]
    readers = [delayed(flag, registered([flag, *claim])) for flag, claim in zip(passing, claims, strict=True)]
    recent = [history(flag, line, RECENT_LINES, readers) for flag, line in zip(readers, short, strict=True)]
    sources = []
    for number, (line, claim, flag) in enumerate(zip(found, claims, passing, strict=True)):
        copies = [_is_copy(*claim, *(wire for entry in own[number] for wire in entry))[0] for own in recent]
        sources.append((flag & ~any_set(packed(copies)), list(line)))
    return Line(*chip.merged(sources, LINE_FIFO, "dropped_candidates"))
