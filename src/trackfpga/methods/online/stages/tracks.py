"""From a line in the top view to a fitted track, two stations at a time."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.hardware.dataflow.arithmetic import fits, linear, magnitude, negative, saturated, select
from trackfpga.hardware.dataflow.graph import Wire, delayed, registered
from trackfpga.hardware.dataflow.state import history, wait
from trackfpga.methods.online import optics
from trackfpga.methods.online.layout import (
    BACK,
    BIN_BITS,
    COLUMN_BITS,
    DOUBLE_DXDY,
    DOUBLE_Z,
    FINE,
    FRONT,
    FRONT_Z,
    MIDDLE,
    ROUGH_SLOPE,
    X_SLOPE,
    Y_SLOPE,
    Y_UNIT,
    across,
    layers_of,
)
from trackfpga.methods.online.stages.chip import Chip
from trackfpga.methods.online.stages.fits import Fit, fit, freedoms
from trackfpga.methods.online.stages.maps import Crossing
from trackfpga.methods.online.stages.seeds import Line
from trackfpga.methods.online.stages.votes import Voter, symmetric, vote

BEND_BITS, PRODUCT_BITS = 15, 17
BRIDGING_LAYERS = 33, 46
"""Of stations 5 and 6, from 0."""
TRACK_FIFO = 16


class Straight(NamedTuple):
    """At `FRONT_Z`."""

    x: Wire
    tx: Wire
    y: Wire
    ty: Wire

    def narrowed(self) -> "Straight":
        return Straight(*(wire.wrapped(bits) for wire, bits in zip(self, (16, 14, 12, 10), strict=True)))

    def crossing(self, double: int) -> Crossing:
        scale_x, scale_y = across(double)
        dz = DOUBLE_Z[double] - FRONT_Z
        factors = FINE * scale_x, X_SLOPE * dz * scale_x, Y_UNIT * scale_y, Y_SLOPE * dz * scale_y
        return Crossing(linear(zip(self, factors, strict=True), tolerance=1), self.tx >> 6)


class Part(NamedTuple):
    """What two stations have added to a track."""

    words: list[Wire]
    evidence: dict[str, Wire]
    """Small numbers without a sign, by which the track is judged."""


class Track(NamedTuple):
    valid: Wire
    line: Straight
    bend: Wire
    start: Wire
    parts: list[Part]

    @property
    def fields(self) -> list[Wire]:
        of_parts = (wire for part in self.parts for wire in (*part.words, *part.evidence.values()))
        return [*self.line, self.bend, self.start, *of_parts]

    def with_fields(self, valid: Wire, fields: Sequence[Wire]) -> "Track":
        """The inverse of `fields`."""
        given = iter(fields)
        line, bend, start = Straight(*(next(given) for _ in self.line)), next(given), next(given)
        parts = [
            Part([next(given) for _ in part.words], {name: next(given) for name in part.evidence})
            for part in self.parts
        ]
        return Track(valid, line, bend, start, parts)


def polynomials(variables: Sequence[Wire], wanted: Sequence[optics.Polynomial], tolerance: float) -> list[Wire]:
    """Evaluate polynomials, which share their products."""

    @cache
    def product(places: tuple[int, ...]) -> tuple[Wire, int]:
        """Return it with the number of low bits that it has lost."""
        if len(places) == 1:
            return variables[places[0]], 0
        half = len(places) // 2
        (a, lost_a), (b, lost_b) = product(places[:half]), product(places[half:])
        whole = a * b
        lost = max(whole.width - 1 - PRODUCT_BITS, 0)
        return whole >> lost, lost_a + lost_b + lost

    return [
        linear([(product(own)[0], factor * 2.0 ** product(own)[1]) for own, factor in terms.items()], 0, tolerance)
        for terms in wanted
    ]


def size(wire: Wire, dropped: int) -> Wire:
    """Return evidence: the size of a number, without its low bits."""
    return saturated(magnitude(wire) >> dropped, 5)


def _quality(name: str, last: Fit) -> dict[str, Wire]:
    return {f"{name}_hits": last.hits, f"{name}_silent": last.silent, f"{name}_residuals": size(last.residuals, 3)}


def _valid(wire: Wire) -> Wire:
    assert wire.rows
    return wire.rows.valid


def front(chip: Chip, line: Line) -> tuple[Track, Straight]:
    """The skewed layers vote for y. Also return the line of the first fit, which is there sooner."""
    chip.graph.stage = "front"
    zero, one = (_valid(line.x) & 0), (_valid(line.x) | 1)
    flat = Straight(line.x, line.tx, chip.graph.wire(0), chip.graph.wire(0))
    voters = {}
    for double in FRONT:
        if dxdy := DOUBLE_DXDY[double]:
            shift = across(double)[1] * Y_UNIT * DOUBLE_Z[double] / FRONT_Z
            voter = Voter(flat.crossing(double), shift, (one, zero) if dxdy > 0 else (zero, one))
            voters |= dict.fromkeys(layers_of([double]), voter)
    y, votes = vote(chip, voters, line.start, symmetric(96, 2**BIN_BITS / abs(shift) * 1.05))
    rough = flat._replace(y=y, ty=linear([(y, Y_UNIT / FRONT_Z / Y_SLOPE)]))
    expected = [rough.crossing(double) for double in FRONT]

    def changed(own: Fit) -> Straight:
        dx, dtx, dy, dty = own.parameters
        ty = rough.ty + linear([(dy, Y_UNIT / FRONT_Z / Y_SLOPE), (dty, 1)])
        return Straight(rough.x + dx, rough.tx + dtx, rough.y + dy, ty).narrowed()

    first = fit(chip, 0, expected, [], line.start, negative(y), chip.gate(0, y))
    last = fit(chip, 0, expected, first.parameters, first.start, negative(y), chip.gate(1, first.parameters[0]))
    found = changed(last)
    evidence = _quality("front", last) | {
        "line_votes": line.votes,
        "x_miss": size(linear([(found.x, FINE / FRONT_Z / X_SLOPE), (found.tx, -1)], tolerance=4), 5),
        "y_miss": size(last.parameters[3], 1),
        "height": size(found.y, 5),
    }
    valid = _valid(y) & (last.hits >= chip.setting("front_hits"))
    return Track(valid, found, zero, last.start, [Part(last.words, evidence)]), changed(first)


def middle(chip: Chip, track: Track, early: Straight, start: Wire) -> Track:
    """Station 3 votes for the bend, and stations 3-4 are fitted."""
    chip.graph.stage = "middle"
    shape, lower = optics.sample().shape, negative(early.y)
    voters = {}
    for double in range(MIDDLE.start, optics.BEND_DOUBLE + 2):
        voter = Voter(early.crossing(double), shape[double] * optics.BEND_UNIT / FINE, (lower, lower))
        voters |= dict.fromkeys(layers_of([double]), voter)
    bend, votes = vote(chip, voters, start, symmetric(192, 0.8 * 2**BIN_BITS * FINE / optics.BEND_UNIT, 1.08), (2, 1))

    positions = polynomials([*track.line, bend], optics.middle_positions(), 1)
    turning = np.gradient(shape, DOUBLE_Z) * optics.BEND_UNIT / ROUGH_SLOPE
    expected = [
        Crossing(position, linear([(track.line.tx, X_SLOPE / ROUGH_SLOPE), (bend, turning[double])], tolerance=4))
        for double, position in zip(MIDDLE, positions, strict=True)
    ]
    softness = magnitude(bend) >> 10
    first = fit(chip, 1, expected, [], track.start, lower, chip.gate(2, softness << 1))
    last = fit(chip, 1, expected, first.parameters, track.start, lower, chip.gate(3, softness))
    more_bend, dx, kink, dy = last.parameters
    evidence = _quality("middle", last) | {
        "bend_votes": votes,
        "middle_kink": size(kink, 0),
        "middle_rise": size(dy, 2),
        "middle_delay": size(last.correction, 0),
    }
    valid = track.valid & (last.hits >= chip.setting("middle_hits"))
    bend = saturated(bend + more_bend, BEND_BITS, signed=True)
    return Track(valid, track.line, bend, last.start, [*track.parts, Part(last.words, evidence)])
