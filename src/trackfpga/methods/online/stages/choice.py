"""Which candidates are tracks: a network scores each, and of those that share hits the best is kept."""

from trackfpga.hardware.dataflow.arithmetic import any_set, count, fits, packed, saturated, select, total
from trackfpga.hardware.dataflow.graph import Wire, delayed, held, registered
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.hardware.dataflow.state import history
from trackfpga.methods.online.registers import FEATURES, HIDDEN, REGISTERS
from trackfpga.methods.online.stages.chip import Chip
from trackfpga.methods.online.stages.maps import HIT_TIME_BITS
from trackfpga.methods.online.stages.tracks import Track

FEATURE_BITS, ACTIVATION_BITS, DROPPED_BITS = 5, 7, 4
SCORE_BITS = REGISTERS["threshold"].bits
COUNT_BITS = 3
"""Fractional bits of the score of the cuts."""
RIVALS = {0: 20, 12: 12, 28: 14, 52: 16}
"""So many cycles after it has passed, a track meets so many of the latest."""


def features_of(track: Track) -> dict[str, Wire]:
    return {name: wire for part in track.parts for name, wire in part.evidence.items()}


@lane
def _neuron(bias: Wire, *wires: Wire, hidden: int) -> list[Wire]:
    """Takes the inputs, and then as many weights."""
    inputs = len(wires) // 2
    summed = total([bias, *(x * weight for x, weight in zip(wires[:inputs], wires[inputs:], strict=True))])
    summed = summed >> DROPPED_BITS
    return [saturated(summed, ACTIVATION_BITS) if hidden else saturated(summed, SCORE_BITS, signed=True)]


def network(chip: Chip, features: list[Wire]) -> Wire:
    assert len(features) == FEATURES

    def neuron(unit: int, inputs: list[Wire]) -> Wire:
        weights = [chip.setting("weights", unit * FEATURES + n) for n in range(len(inputs))]
        return _neuron(chip.setting("biases", unit), *inputs, *weights, hidden=unit < HIDDEN)[0]

    inputs = [saturated(wire, FEATURE_BITS) for wire in features]
    return neuron(HIDDEN, [neuron(unit, inputs) for unit in range(HIDDEN)])


def cuts(features: dict[str, Wire]) -> Wire:
    """In the network's place: the hits, less the tubes that should have fired, less the residuals."""

    def summed(kind: str) -> Wire:
        return total(features[f"{part}_{kind}"] for part in ("front", "middle", "back"))

    return (summed("hits") - summed("silent") << COUNT_BITS) - (summed("residuals") << 1)


@lane
def _beaten(least: Wire, *wires: Wire, by_equal: int) -> list[Wire]:
    """Takes the score, the start and the marks of the hits of two tracks. Whether the second is the better,
    and shares so many hits.
    """
    (score, start, *marks), (other_score, other_start, *others) = (
        wires[: len(wires) // 2],
        wires[len(wires) // 2 :],
    )
    shared = count([held(mark[0] & mark.equals(other)) for mark, other in zip(marks, others, strict=True)])
    at_once = fits((start - other_start).wrapped(start.width), 8, signed=True)
    return [(shared >= least) & at_once & (other_score >= score if by_equal else other_score > score)]


def chosen(chip: Chip, track: Track) -> tuple[Wire, Wire]:
    """Return whether a candidate is put out, and its score."""
    chip.graph.stage = "choice"
    features = features_of(track)
    score = select(chip.setting("use_cuts"), cuts(features), network(chip, list(features.values())))
    passes = track.valid & (score >= chip.setting("threshold"))
    # Three bits each of a hit's tube and of its time tell it from the others.
    marks = [
        packed([any_set(word), word[:3], word[HIT_TIME_BITS : HIT_TIME_BITS + 3]])
        for word in track.parts[0].words
    ]
    own = [score, track.start[:14], *marks]
    meetings = [delayed(passes, registered([passes]) + cycles) for cycles in RIVALS]
    latest = history(meetings[0], own, max(RIVALS.values()), meetings)
    least = chip.setting("shared_hits")
    beaten = []
    for (cycles, depth), rivals in zip(RIVALS.items(), latest, strict=True):
        # Of two with equal scores the first wins. Later meetings include the track itself.
        flags = [_beaten(least, *own, *rival, by_equal=int(not cycles))[0] for rival in rivals[:depth]]
        beaten.append(any_set(packed(flags)))
    return passes & ~any_set(packed(beaten)), score
