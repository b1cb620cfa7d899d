"""Looks into a layer's map, which holds the last hit of each tube. Every look has a map of its own."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.hardware.dataflow.arithmetic import (
    fits,
    magnitude,
    negative,
    packed,
    rotated,
    select,
    shifted_down,
    table,
)
from trackfpga.hardware.dataflow.graph import Wire, held
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.hardware.dataflow.state import Region, read
from trackfpga.methods.online.layout import (
    BIN_BITS,
    COLUMN_BITS,
    ROUGH_SLOPE,
    SPARE_SLOTS,
    SPARES,
    TICK_BITS,
    TIME_BITS,
    TUBE_BITS,
    split_columns,
)
from trackfpga.methods.online.registers import BUSY, NO_RADIUS, RADIUS_CODES, SILENT
from trackfpga.methods.online.stages.chip import Chip, region, slot_of

POSITION_BITS, SLOPE_BITS = 18, 10
BINS = 1 << COLUMN_BITS - BIN_BITS
"""Of a tube."""
WINDOW_TIME_BITS = 14
BUSY_CYCLES = 40
"""A tube that fired up to so long before t0 counts as busy."""
HIT_TIME_BITS = 9
"""Of a hit on a track, in ns."""
MATCH_BINS, NEAR_BINS = 1.05, 1.8
"""A hit this near to a bin gives it 3 votes, and 2. A tube that was busy gives 1."""


class Crossing(NamedTuple):
    """Where a track is expected in a double layer."""

    position: Wire
    slope: Wire

    def narrowed(self) -> "Crossing":
        return Crossing(self.position.wrapped(POSITION_BITS), self.slope.wrapped(SLOPE_BITS))


class Probed(NamedTuple):
    used: Wire
    silent: Wire
    """The tube would have fired if the track were there."""
    residual: Wire
    """The hit's position less the track's. This and the rest are 0 unless the hit is used."""
    excess: Wire
    """Its radius less the track's distance, which shows an error of t0; 0 near the wire."""
    word: Wire
    """The low bits of its time, and above those its tube, counted from 1."""


def _in_layer(position: Wire, slope: Wire, origin: Wire, depth: Wire) -> Wire:
    return position + origin + (slope * depth >> 6)


@lane
def _probe(
    position: Wire,
    slope: Wire,
    start: Wire,
    lower: Wire,
    gate: Wire,
    origin: Wire,
    depth: Wire,
    first_split: Wire,
    end_of_splits: Wire,
    hits: Wire,
    bus: Wire,
) -> list[Wire]:
    """Compares the hit of the tube that a track crosses with the track's distance from the wire."""
    place = _in_layer(position, slope, origin, depth)
    column = place[COLUMN_BITS : COLUMN_BITS + TUBE_BITS]
    spare = lower & (column >= first_split) & (column < end_of_splits)
    word = read(hits, Region(0, slice(0, TIME_BITS + TUBE_BITS)), slot_of(column, spare), block=True)
    drift = (word[:TIME_BITS] - start).wrapped(TIME_BITS)
    radius = read(bus, region("radius"), drift[1:9])

    cosines = 64 / np.hypot(1, (np.arange(64) + 0.5) * 8 * ROUGH_SLOPE)
    offset = packed([place[: COLUMN_BITS - 1], ~place[COLUMN_BITS - 1]]).wrapped(COLUMN_BITS)
    distance = magnitude(offset) * table(magnitude(slope) >> 3, np.rint(cosines)) >> 6
    excess = radius - distance
    timely = fits(drift, 9) & ~radius.equals(NO_RADIUS) & fits(place, COLUMN_BITS + TUBE_BITS)
    too_late = radius > distance + gate
    used = timely & ~too_late & (radius >= distance - gate)
    silent = ~fits(drift, 10, signed=True) | timely & too_late
    residual = select(negative(offset), distance - radius, excess)
    own = packed([word[1 : 1 + HIT_TIME_BITS], (word[TIME_BITS:] + 1)[:TUBE_BITS]])
    return [
        used,
        silent,
        select(used, residual, 0),
        select(used & (distance >= 32), excess, 0),
        select(used, own, 0),
    ]


def probe(chip: Chip, layer: int, at: Crossing, start: Wire, lower: Wire, gate: Wire) -> Probed:
    """`start` is t0 less `EARLY_TICKS`, and `lower` says whether the track is below the beam."""
    at, splits = at.narrowed(), split_columns(layer)
    bounds = (chip.graph.tied(end, TUBE_BITS) for end in (splits.start, splits.stop))
    geometry = chip.setting("origins", layer), chip.setting("depths", layer), *bounds
    row = *at, start, lower, gate
    return Probed(*_probe(*row, *geometry, chip.port(layer, chip.age(*row) + 2), chip.bus))


def _votes() -> np.ndarray:
    """Return the votes by a tube's code, and by the bin within the tube."""
    distance = np.abs(np.arange(BINS) + 0.5 - BINS / 2)
    radius = (np.arange(RADIUS_CODES)[:, None] + 0.5) * BINS / 2 / RADIUS_CODES
    apart = np.abs(radius - distance)
    votes = np.zeros((SILENT + 1, BINS), np.int64)
    votes[:RADIUS_CODES] = np.select(
        [apart <= MATCH_BINS, apart <= NEAR_BINS, radius < distance], [3, 2, 1], 0
    )
    votes[BUSY] = 1
    return votes


@lane
def _window(
    position: Wire,
    slope: Wire,
    start: Wire,
    lower_before: Wire,
    lower_after: Wire,
    origin: Wire,
    depth: Wire,
    hits: Wire,
    bus: Wire,
    *,
    tubes: int,
    columns: int,
    first_split: int,
    splits: int,
) -> list[Wire]:
    """Reads the tubes around a position at once, and gives the low and the high bits of each bin's votes."""
    bank_bits = (tubes - 1).bit_length()
    slot_bits = 8 if columns <= SPARE_SLOTS % 256 else 9
    first_position = position - (BINS // 2 * (tubes - 1) << BIN_BITS)
    first_bin = held(_in_layer(first_position, slope, origin, depth) >> BIN_BITS)
    first_tube = first_bin >> COLUMN_BITS - BIN_BITS
    first_bank, first_row = first_tube[:bank_bits], first_tube[bank_bits:slot_bits]
    codes = []
    for bank in range(tubes):
        # By the first tube's row, whether this bank's tube is in the next, and whether it is a lower one.
        lower, carry, row = np.indices((2, 2, first_row.high + 1)).reshape(3, -1)
        column = ((row + carry << bank_bits) + bank) % (1 << slot_bits)
        spare = lower & (column >= first_split) & (column < first_split + splits)
        slot = np.select(
            [column >= columns, spare > 0], [SPARE_SLOTS - 1, SPARE_SLOTS + column % SPARES], column
        )
        place = (bank - np.arange(tubes)) % tubes
        is_lower = select(table(first_bank, place < tubes // 2), lower_before, lower_after)
        index = packed([first_row, table(first_bank, bank < np.arange(tubes)), is_lower])
        address = held(table(index, slot % (1 << slot_bits) >> bank_bits)[: slot_bits - bank_bits])
        times = Region(bank, slice(TICK_BITS, TICK_BITS + WINDOW_TIME_BITS), bank_bits, TUBE_BITS - slot_bits)
        drift = (read(hits, times, address) - start).wrapped(WINDOW_TIME_BITS)
        busy = fits(drift, 7, signed=True) & table(drift[3:6], np.arange(-64, 0, 8) >= -BUSY_CYCLES)
        without = select(busy, BUSY, SILENT)
        codes.append(select(fits(drift, 6), read(bus, region("radius_code"), drift[:6]), without))
    # Mapping moves a register that feeds only a table behind that, which leaves time for one multiplexer.
    if tubes == 4:
        codes = [held(code) for code in codes]
    codes = [held(code) for code in rotated(codes, first_bank)]
    words = []
    for plane in (0, 1):
        patterns = [table(code, (_votes() >> plane & 1) @ (1 << np.arange(BINS)))[:BINS] for code in codes]
        for pair in pairwise(patterns):
            words.append(shifted_down(packed(pair), first_bin[: COLUMN_BITS - BIN_BITS], BINS))
    return words


def window(
    chip: Chip, layer: int, at: Crossing, start: Wire, lower: tuple[Wire, Wire], reach: int
) -> list[list[tuple[Wire, int]]]:
    """Return the two bits of the votes for each bin, from `reach` bins before the track to as many after.

    `lower` says for each of those sides whether the track would be below the beam.
    """
    tubes = next(size for size in (4, 8, 16) if reach < BINS // 2 * (size - 1))
    row = *at.narrowed(), start[TICK_BITS : TICK_BITS + WINDOW_TIME_BITS], *lower
    splits = split_columns(layer)
    words = _window(
        *row,
        chip.setting("origins", layer),
        chip.setting("depths", layer),
        chip.port(layer, chip.age(*row) + 3),
        chip.bus,
        tubes=tubes,
        columns=int(LAYER.columns[layer]),
        first_split=splits.start,
        splits=len(splits),
    )
    middle = BINS // 2 * (tubes - 1)
    planes = words[: tubes - 1], words[tubes - 1 :]
    return [[(own[n // BINS], n % BINS) for own in planes] for n in range(middle - reach, middle + reach + 1)]
