"""A Hough transform in one unknown: each layer's hits vote for the values that would put the track there."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from trackfpga.hardware.dataflow.arithmetic import (
    any_set,
    choose,
    full_adder,
    gathered,
    packed,
    select,
    table,
)
from trackfpga.hardware.dataflow.graph import Wire, held
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.methods.online.layout import BIN_BITS
from trackfpga.methods.online.stages.chip import Chip
from trackfpga.methods.online.stages.maps import Crossing, window

WORD = 32
"""Values that are counted side by side, one in each bit of a word."""
WIDEST_REACH = 119


class Vote(NamedTuple):
    value: Wire
    votes: Wire


class Voter(NamedTuple):
    """A layer in a vote."""

    at: Crossing
    """Where the track is if the unknown is 0."""
    shift: float | np.ndarray
    """How far a unit of the unknown moves it: one number, or one for each of four bands."""
    lower: tuple[Wire, Wire]


def _added(columns: list[list[Wire]]) -> list[Wire]:
    """Add numbers bit by bit, for all values at once. `columns` has the words of each power of two."""
    bits = []
    for place, column in enumerate(columns):
        while len(column) > 1:
            column.sort(key=lambda word: (word.cycle, word.steps))
            a, b, *c = column[:3]
            sums, carries = full_adder(a, b, *c) if c else (a ^ b, a & b)
            column[:3] = [sums]
            if place + 1 == len(columns):
                columns.append([])
            columns[place + 1].append(carries)
        bits.append(column[0])
    return bits


@lane
def _best(*words: Wire) -> list[Wire]:
    """Takes the low and the high bits of each layer's votes. Gives the most votes, and their first place."""
    sums = _added([list(words[::2]), list(words[1::2])])[: (3 * len(words) // 2).bit_length()]
    leading, most = None, []
    for bits in reversed(sums):
        better = bits if leading is None else leading & bits
        most.append(any_set(better))
        leading = held(select(most[-1], better, (1 << WORD) - 1 if leading is None else leading))
    assert leading is not None
    groups = [leading[first : first + 4] for first in range(0, WORD, 4)]
    firsts = [max((n & -n).bit_length() - 1, 0) for n in range(256)]
    group = table(packed([any_set(own) for own in groups]), firsts)
    inner = [table(own, firsts[:16]) for own in groups]
    for bit in range(group.width):
        inner = [select(group[bit], odd, even) for even, odd in zip(inner[::2], inner[1::2], strict=True)]
    return [packed(most[::-1]), packed([inner[0], group])]


def vote(
    chip: Chip,
    voters: Mapping[int, Voter],
    start: Wire,
    values: Sequence[int],
    bonus: Sequence[int] = (),
    band: Wire | None = None,
) -> Vote:
    """Return the one of `values` with the most votes, and the least in size among equals.

    They come in words of 32, from the least in size, and `bonus` adds votes to the first words.
    """
    ordered = np.array(sorted(values, key=abs))
    assert len(ordered) % WORD == 0
    one = chip.graph.wire(1)
    ballots = []
    for layer, voter in voters.items():
        offsets = np.rint(np.outer(voter.shift, ordered) / 2**BIN_BITS).astype(int)
        reach = min(int(np.abs(offsets).max()), WIDEST_REACH)
        bins = window(chip, layer, voter.at, start, voter.lower, reach)
        unseen = [(one, 0), (chip.graph.wire(0), 0)]  # like a busy tube
        ballots.append([[bins[reach + n] if abs(n) <= reach else unseen for n in own] for own in offsets])
    winners: list[tuple[Wire, ...]] = []
    for word, first in enumerate(range(0, len(ordered), WORD)):
        own = slice(first, first + WORD)
        planes = []
        for ballot, plane in product(ballots, (0, 1)):
            by_band = [gathered([bits[plane] for bits in row[own]]) for row in ballot]
            planes.append(by_band[0] if band is None else choose(band, by_band))
        votes, place = _best(*planes)
        extra = bonus[word] if word < len(bonus) else 0
        winners.append((votes + extra, table(place, ordered[own]), votes))
    while len(winners) > 1:
        pairs = zip(winners[::2], winners[1::2], strict=False)
        odd = winners[-1:] * (len(winners) % 2)
        winners = [_better(*pair) for pair in pairs] + odd
    return Vote(*winners[0][1:])


def _better(first: tuple[Wire, ...], second: tuple[Wire, ...]) -> tuple[Wire, ...]:
    wins = second[0] > first[0]
    return tuple(select(wins, b, a) for a, b in zip(first, second, strict=True))


def symmetric(count: int, step: float, growth: float = 0) -> list[int]:
    """Return values on both sides of 0. By the last, their step has grown by the share `growth`."""
    places = np.arange(count) - count // 2
    return np.rint(step * places * (1 + growth * np.abs(places) / count)).astype(int).tolist()
