"""From a line in the top view to a fitted track, two stations at a time."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.hardware.dataflow.arithmetic import (
    fits,
    linear,
    magnitude,
    negative,
    rounded,
    saturated,
    select,
    table,
)
from trackfpga.hardware.dataflow.graph import Wire, delayed
from trackfpga.hardware.dataflow.queues import wait
from trackfpga.hardware.dataflow.state import history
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
    TIME_BITS,
    X_SLOPE,
    Y_SLOPE,
    Y_UNIT,
    across,
    layers_of,
)
from trackfpga.methods.online.stages.chip import Chip
from trackfpga.methods.online.stages.fits import Fit, fit
from trackfpga.methods.online.stages.maps import Crossing
from trackfpga.methods.online.stages.seeds import Line
from trackfpga.methods.online.stages.votes import Voter, symmetric, vote

BEND_BITS, PRODUCT_BITS = 15, 17
BRIDGING_LAYERS = 32, 39, 40, 47
"""Of stations 5 and 6, from 0."""
TRACK_FIFO, WAITING_TRACKS, QUEUE_CYCLES = 16, 4, 12
BRIDGE_MARGIN_CM = 1.0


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


def polynomials(
    variables: Sequence[Wire], wanted: Sequence[optics.Polynomial], tolerance: float
) -> list[Wire]:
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
        linear(
            [(product(own)[0], factor * 2.0 ** product(own)[1]) for own, factor in terms.items()],
            0,
            tolerance,
        )
        for terms in wanted
    ]


def size(wire: Wire, dropped: int) -> Wire:
    """Return evidence: the size of a number, without its low bits."""
    return saturated(magnitude(wire) >> dropped, 5)


def _quality(name: str, last: Fit) -> dict[str, Wire]:
    return {
        f"{name}_hits": last.hits,
        f"{name}_silent": last.silent,
        f"{name}_residuals": size(last.residuals, 3),
    }


def _softness(chip: Chip, bend: Wire) -> Wire:
    """Return about 20 GeV/c over the momentum, with which the scattering grows."""
    return saturated((magnitude(bend) >> 4) * chip.setting("field_scale") >> 15, 5)


def _valid(wire: Wire) -> Wire:
    assert wire.rows
    return wire.rows.valid


def front(chip: Chip, line: Line) -> tuple[Track, Straight, Wire]:
    """The skewed layers vote for y. Also return the first fit's line and start, which come sooner."""
    chip.graph.stage = "front"
    zero, one = (_valid(line.x) & 0), (_valid(line.x) | 1)
    flat = Straight(line.x, line.tx, chip.graph.wire(0), chip.graph.wire(0))
    voters: dict[int, Voter] = {}
    for double in FRONT:
        if dxdy := DOUBLE_DXDY[double]:
            shift = across(double)[1] * Y_UNIT * DOUBLE_Z[double] / FRONT_Z
            voter = Voter(flat.crossing(double), shift, (one, zero) if dxdy > 0 else (zero, one))
            voters |= dict.fromkeys(layers_of([double]), voter)
    y, _ = vote(chip, voters, line.start, symmetric(96, 2**BIN_BITS / abs(shift) * 1.05))
    rough = flat._replace(y=y, ty=linear([(y, Y_UNIT / FRONT_Z / Y_SLOPE)]))
    expected = [rough.crossing(double) for double in FRONT]

    def changed(own: Fit) -> Straight:
        dx, dtx, dy, dty = own.parameters
        ty = rough.ty + linear([(dy, Y_UNIT / FRONT_Z / Y_SLOPE), (dty, 1)])
        return Straight(rough.x + dx, rough.tx + dtx, rough.y + dy, ty).narrowed()

    first = fit(chip, 0, expected, [], line.start, negative(y), chip.gate(0, zero))
    last = fit(chip, 0, expected, first.parameters, first.start, negative(y), chip.gate(1, zero))
    found = changed(last)
    evidence = _quality("front", last) | {
        "line_votes": line.votes,
        "x_miss": size(linear([(found.x, FINE / FRONT_Z / X_SLOPE), (found.tx, -1)], tolerance=4), 5),
        "y_miss": size(last.parameters[3], 1),
        "height": size(found.y, 5),
    }
    valid = _valid(y) & (last.hits >= chip.setting("front_hits"))
    return Track(valid, found, zero, last.start, [Part(last.words, evidence)]), changed(first), first.start


def middle(chip: Chip, track: Track, early: Straight, start: Wire) -> Track:
    """Station 3 votes for the bend, and stations 3-4 are fitted."""
    chip.graph.stage = "middle"
    ideal, lower = optics.sample(), negative(early.y)
    band = table(
        magnitude(early.y)[4:10], np.digitize((np.arange(64) + 0.5) * 16 * Y_UNIT, optics.HEIGHT_BANDS)
    )
    voters: dict[int, Voter] = {}
    for double in range(MIDDLE.start, optics.BEND_DOUBLE + 2):
        voter = Voter(
            early.crossing(double), ideal.shapes[:, double] * optics.BEND_UNIT / FINE, (lower, lower)
        )
        voters |= dict.fromkeys(layers_of([double]), voter)
    bend, votes = vote(
        chip, voters, start, symmetric(192, 0.8 * 2**BIN_BITS * FINE / optics.BEND_UNIT, 1.08), (2, 1), band
    )

    positions = polynomials([*track.line, bend], optics.middle_positions(), 1)
    turning = np.gradient(ideal.shape, DOUBLE_Z) * optics.BEND_UNIT / ROUGH_SLOPE
    expected = [
        Crossing(
            position, linear([(track.line.tx, X_SLOPE / ROUGH_SLOPE), (bend, turning[double])], tolerance=4)
        )
        for double, position in zip(MIDDLE, positions, strict=True)
    ]
    softness = _softness(chip, bend)
    first = fit(chip, 1, expected, [], track.start, lower, chip.gate(2, softness))
    last = fit(chip, 1, expected, first.parameters, track.start, lower, chip.gate(3, softness >> 1))
    more_bend, _, kink, dy = last.parameters
    evidence = _quality("middle", last) | {
        "bend_votes": votes,
        "middle_kink": size(kink, 0),
        "middle_rise": size(dy, 2),
        "middle_delay": size(last.correction, 0),
    }
    valid = track.valid & (last.hits >= chip.setting("middle_hits"))
    bend = saturated(bend + more_bend, BEND_BITS, signed=True)
    start = (track.start + rounded(last.correction, 1))[:TIME_BITS]
    return Track(valid, track.line, bend, start, [*track.parts, Part(last.words, evidence)])


def bridges(chip: Chip, track: Track, like: Track) -> list[Track]:
    """A track that passes above or below station 3 tries the bend that each hit of its time in some layers
    of stations 5-6 would give it. The results have the shape and about the age of `like`.
    """
    chip.graph.stage = "bridge"

    def beyond(layer: int, margin: float) -> Wire:
        y = linear([(track.line.y, 1), (track.line.ty, Y_SLOPE * (LAYER.z[layer] - FRONT_Z) / Y_UNIT)])
        return magnitude(y) >= round((LAYER.half_length[layer] + margin) / Y_UNIT)

    passes = beyond(2 * optics.BEND_DOUBLE, -BRIDGE_MARGIN_CM) & ~beyond(
        BRIDGING_LAYERS[2], 2 * BRIDGE_MARGIN_CM
    )
    age = chip.age(like.valid, like.bend) - QUEUE_CYCLES
    readers, hits = [], []
    for layer in BRIDGING_LAYERS:
        hit = chip.hits[layer]
        row, own_age = wait(
            hit.kept, (hit.column, hit.time), chip.setting("drift_cycles"), f"bridge{layer + 1}"
        )
        chip.ages[row[0].rows] = own_age
        readers.append(delayed(row[0], age - own_age))
        hits.append(row)
    written = delayed(track.valid & passes, age - QUEUE_CYCLES - chip.ages[track.valid.rows])
    waiting = history(written, [written, *track.fields], WAITING_TRACKS, readers)
    tracks = []
    for number, (layer, (column, time), entries) in enumerate(
        zip(BRIDGING_LAYERS, hits, waiting, strict=True)
    ):
        options = [track.with_fields(flag, fields) for flag, *fields in entries]
        options = [
            own._replace(valid=own.valid & fits((time - own.start)[: time.width], 8)) for own in options
        ]
        # Layers take turns to prefer the oldest and the newest, so that two tracks can both be served.
        chosen = _first(options[:: 1 if number % 2 else -1])
        position = (column << COLUMN_BITS) + (1 << COLUMN_BITS - 1) - chip.setting("origins", layer)
        lever = (LAYER.z[layer] - FRONT_Z) * X_SLOPE
        terms = (position, FINE), (chosen.line.x, -FINE), (chosen.line.tx, -lever)
        offset = linear([(wire, factor / optics.DISTANT_UNIT) for wire, factor in terms], tolerance=4)
        (bend,) = polynomials([*chosen.line, offset.wrapped(16)], [optics.bend_from(layer // 2)], 4)
        valid = (
            chosen.valid & _valid(column) & fits(offset, 16, signed=True) & fits(bend, BEND_BITS, signed=True)
        )
        nothing = chip.graph.wire(0)
        empty = Part([nothing] * len(like.parts[1].words), dict.fromkeys(like.parts[1].evidence, nothing))
        tracks.append(
            Track(valid, chosen.line, bend.wrapped(BEND_BITS), chosen.start, [*chosen.parts, empty])
        )
    return tracks


def _first(options: Sequence[Track]) -> Track:
    """Return the first that is valid."""
    chosen = options[-1]
    for option in options[-2::-1]:
        fields = [select(option.valid, a, b) for a, b in zip(option.fields, chosen.fields, strict=True)]
        chosen = option.with_fields(option.valid | chosen.valid, fields)
    return chosen


def back(chip: Chip, sources: Sequence[Track]) -> Track:
    """The vertical layers of stations 5-6 vote for a small change of the bend, and all 16 are fitted."""
    chip.graph.stage = "back"
    fields = chip.merged([(own.valid, own.fields) for own in sources], TRACK_FIFO, "dropped_candidates")
    track = sources[0].with_fields(_valid(fields[0]), fields)
    line = polynomials([*track.line, track.bend], optics.back_line(), 2)
    line = [wire.wrapped(bits) for wire, bits in zip(line, (18, 17, 13, 11), strict=True)]
    positions = polynomials([*line, track.bend], optics.back_positions(), 1)
    expected = [Crossing(position, line[1] >> 6) for position in positions]
    lower, shape = negative(line[2]), optics.sample().shape[BACK]
    voters: dict[int, Voter] = {}
    for double, at, share in zip(BACK, expected, shape / shape.mean(), strict=True):
        if not DOUBLE_DXDY[double]:
            voters |= dict.fromkeys(layers_of([double]), Voter(at, share, (lower, lower)))
    shift, votes = vote(chip, voters, track.start, symmetric(96, 2**BIN_BITS), bonus=(1,))
    softness = _softness(chip, track.bend)
    first = fit(chip, 2, expected, [shift], track.start, lower, chip.gate(4, softness))
    last = fit(chip, 2, expected, first.parameters, track.start, lower, chip.gate(5, softness >> 1))
    shift, kink, dy, _ = last.parameters
    evidence = _quality("back", last) | {
        "back_votes": votes,
        "back_shift": size(shift, 4),
        "back_kink": size(kink, 2),
        "back_rise": size(dy, 2),
        "back_delay": size(last.correction, 0),
        "softness": softness,
        "width": size(track.line.x, 9),
    }
    counts = last.hits >= chip.setting("back_hits")
    more_bend = select(counts, linear([(shift, FINE / shape.mean() / optics.BEND_UNIT)]), 0)
    bend = saturated(track.bend + more_bend, BEND_BITS, signed=True)
    words = [select(counts, word, 0) for word in last.words]
    valid = track.valid & (counts | ~track.parts[1].evidence["middle_hits"].equals(0))
    start = (track.start + linear([(last.correction, 0.375)]))[:TIME_BITS]
    return Track(valid, track.line, bend, start, [*track.parts, Part(words, evidence)])
