"""The stages in their order."""

from dataclasses import dataclass
from functools import cache

from trackfpga.detectors.panda.readout import SIGNAL_SPEED
from trackfpga.hardware.dataflow.arithmetic import linear, magnitude, saturated, select
from trackfpga.hardware.dataflow.graph import Graph, Wire, delayed, held, registered
from trackfpga.methods.online import optics
from trackfpga.methods.online.layout import EARLY_TICKS, FINE, TICK_NS, TIME_BITS, Y_UNIT
from trackfpga.methods.online.stages import choice, seeds, tracks
from trackfpga.methods.online.stages.chip import Chip

Q_OVER_P_BITS, SCALE_FRACTION = 22, 10
HOLE_CM = 5.0


@dataclass(frozen=True)
class Tracker:
    graph: Graph
    """Its outputs are `valid`, the fields of a track, and a flag for each thing that is counted."""
    fields: dict[str, Wire]
    """Of a candidate. It is a track where the output `valid` is set."""
    counted: dict[str, list[str]]
    """The outputs that raise each counter."""
    steps: dict[str, tracks.Track]
    """The candidates after each stage."""
    line: seeds.Line
    features: dict[str, Wire]
    cycles: int
    """The least time from the end of a seed's wait to its track."""


@cache
def tracker() -> Tracker:
    """Weights and conditions are all in registers, so there is only one."""
    chip = Chip()
    graph = chip.graph
    graph.comment = "From the hits of 48 layers to fitted tracks. Nothing in it stalls."
    line = seeds.lines(chip)
    front, early_line, early_start = tracks.front(chip, line)
    middle = tracks.middle(chip, front, early_line, early_start)
    track = tracks.back(chip, [middle, *tracks.bridges(chip, front, middle)])
    valid, score = choice.chosen(chip, track)

    graph.stage = "track"
    (reference,) = tracks.polynomials([*track.line, track.bend], [optics.momentum()], 2)
    q_over_p = saturated(reference, 17, signed=True) * chip.setting("field_scale") >> SCALE_FRACTION
    # A long tube is read at its top, so a high track's hits come sooner. It is higher in later stations.
    sooner = linear([(track.line.y, 1.3 * Y_UNIT / SIGNAL_SPEED / TICK_NS)])
    in_long_tubes = magnitude(track.line.x) >= round(HOLE_CM / FINE)
    fields = {
        "t0": (track.start + EARLY_TICKS + select(in_long_tubes, sooner, 0))[:TIME_BITS],
        "x": -track.line.x,
        "y": track.line.y,
        "tx": -track.line.tx,
        "ty": track.line.ty,
        "q_over_p": saturated(q_over_p, Q_OVER_P_BITS, signed=True),
        "score": score,
    }
    words = (word for part in track.parts for word in part.words)
    fields |= {f"hit{layer}": word for layer, word in enumerate(words, start=1)}
    end = registered([valid, *fields.values()])
    graph.outputs = {name: delayed(wire, end) for name, wire in {"valid": valid, **fields}.items()}
    counted = {}
    for name, flags in chip.counted.items():
        counted[name] = [f"{name}{n}" for n in range(len(flags))]
        graph.outputs |= {own: held(flag) for own, flag in zip(counted[name], flags, strict=True)}
    steps = {"front": front, "middle": middle, "back": track}
    fields = {name: graph.outputs[name] for name in fields}
    return Tracker(graph, fields, counted, steps, line, choice.features_of(track), chip.age(valid))
