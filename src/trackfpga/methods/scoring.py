"""The scores of edges, on any back end."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from trackfpga.core.graphs import Graphs, truncate
from trackfpga.hardware.core import require_backend
from trackfpga.hardware.projects import target
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.metrics import edge_figures
from trackfpga.nn.model import Model

HAVE_CAPACITY = ("tracklets", "edges")
"""The methods whose firmware holds a graph."""


class Scores(NamedTuple):
    values: np.ndarray
    """The probability of each edge; NaN where it is beyond the firmware's capacity."""
    lost: dict[str, int]
    """The `graphs`, `hits` and `edges` beyond the capacity."""


def score_graphs(model: Model, graphs: Mapping[int, Graphs], backend: str = "torch") -> dict[int, Scores]:
    """Score each segment's graphs. `fixed` cuts them to capacity wherever the firmware would."""
    nothing, design = {"graphs": 0, "hits": 0, "edges": 0}, model.design
    if backend == "torch":
        return {n: Scores(s.network.scores(graphs[n], s.scaling), nothing) for n, s in model.segments.items()}
    if backend != "fixed":
        require_backend(design, backend)
    if backend == "opencl":
        scores = target(design.method, backend).scores
        return {
            n: Scores(scores(s, graphs[n], design.hardware.opencl), nothing)
            for n, s in model.segments.items()
        }
    integers = {n: segment.fixed(FixedClassifier) for n, segment in model.segments.items()}
    if design.method not in HAVE_CAPACITY:
        return {n: Scores(fixed.to_scores(fixed.logits(graphs[n])), nothing) for n, fixed in integers.items()}
    cuts = {number: truncate(graphs[number], model.capacity) for number in model.segments}
    fitting = {number: cut.graphs for number, cut in cuts.items()}
    if backend == "fixed":
        logits = {number: fixed.logits(fitting[number]) for number, fixed in integers.items()}
    else:
        logits = target(design.method, backend).logits(model, fitting)
    scored = {}
    for number, cut in cuts.items():
        values = np.full(len(cut.kept_edges), np.nan)
        values[cut.kept_edges] = integers[number].to_scores(logits[number])
        scored[number] = Scores(values, cut.lost)
    return scored


def all_lost(scores: Mapping[int, Scores]) -> Counter[str]:
    return sum((Counter(segment.lost) for segment in scores.values()), Counter())


def mean_auc(model: Model, graphs: Mapping[int, Graphs], backend: str) -> float:
    """Return the mean of the segments' AUCs."""
    scores = score_graphs(model, graphs, backend)
    return float(
        np.mean([edge_figures(graphs[n].labels, own.values, 0.5)["auc"] for n, own in scores.items()])
    )
