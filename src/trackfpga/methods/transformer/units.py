"""Notices a wrong unit. REDVID has no fixed geometry, so it shows only beside the training's hits."""

from collections import Counter

import numpy as np

from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs
from trackfpga.nn.model import Model

LENGTHS = ("x", "y", "z", "r", "depth", "distance")
MAX_DEVIATIONS = 8
USUAL_FACTOR, SCATTER = 1.1, 5
"""Chance explains the first in the lengths, and the second over the root of the number of hits more."""
SURELY_WRONG = 3
"""So many times the factor that chance explains."""
INPUT_FACTOR, HITS_TO_TELL = 1.5, 500
"""One track's direction can be anything, so an input by itself is judged only on many hits."""
STRAY_SHARE = 0.05
"""Of the hits, that may lie on no helix that the model knows."""
REMEDY = "Give x, y and z in the unit of its training, or train it again."


def check_unit(model: Model, sets: Graphs) -> Counter[str]:
    """Refuse hits whose lengths are far from the training's. Count those that are only unlikely."""
    scaling = model.segments[0].scaling
    if not (len(sets.nodes) and any(scaling.node_centre)):  # an older checkpoint's training is unknown
        return Counter()
    names = model.design.transformer.inputs
    trained = np.square(scaling.node_centre) + np.square(scaling.node_unit)
    given = np.square(sets.nodes, dtype=np.float64).mean(axis=0)
    lengths = np.isin(names, LENGTHS)
    ratio = np.sqrt(given[lengths].sum() / trained[lengths].sum()) if lengths.any() else 1.0
    chance = USUAL_FACTOR + SCATTER / np.sqrt(len(sets.nodes))
    if _beyond(ratio, SURELY_WRONG * chance):
        raise InputError(
            f"From event {sets.event_id[0]} on, the hits' lengths are {ratio:.2g} times those that "
            f"{model.design.name} was trained on, as with another unit. {REMEDY}"
        )
    deviations = np.median(np.abs(scaling.apply(sets)[0]), axis=0)
    if deviations[worst := deviations.argmax()] > MAX_DEVIATIONS:
        raise InputError(
            f"From event {sets.event_id[0]} on, the hits' `{names[worst]}` is about "
            f"{np.median(sets.nodes[:, worst]):.3g}, and {model.design.name} was trained around "
            f"{scaling.node_centre[worst]:.3g}. {REMEDY}"
        )
    unlikely = _beyond(ratio, chance)
    if len(sets.nodes) >= HITS_TO_TELL:
        unlikely |= _beyond(np.sqrt(given / trained), INPUT_FACTOR)
        if (twists := np.array(["twist" in name for name in names])).any():
            unlikely |= (sets.nodes[:, twists] == 0).all(axis=1).mean() > STRAY_SHARE
    return Counter(unfamiliar_hits=len(sets.nodes)) if unlikely else Counter()


def _beyond(ratios: np.ndarray | float, factor: float) -> bool:
    return bool(np.any((ratios < 1 / factor) | (ratios > factor)))
