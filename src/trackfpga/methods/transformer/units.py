"""Notices a wrong unit. REDVID has no fixed geometry, so it shows only beside the training's hits."""

from collections import Counter

import numpy as np

from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs
from trackfpga.nn.model import Model

LENGTHS = ("x", "y", "z", "r", "depth", "distance")
MAX_DEVIATIONS = 8
SURELY_WRONG = 3
"""So many times the factor that chance explains."""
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
    chance = 1.1 + 5 / np.sqrt(len(sets.nodes))
    if not 1 / (SURELY_WRONG * chance) < ratio < SURELY_WRONG * chance:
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
    # One track's direction can be anything, so each input alone takes more hits to tell.
    each = np.sqrt(given / trained)
    each_chance = 1.5 + (300 / len(sets.nodes)) ** 4
    likely = 1 / chance < ratio < chance and (1 / each_chance < each).all() and (each < each_chance).all()
    return Counter() if likely else Counter(unfamiliar_hits=len(sets.nodes))
