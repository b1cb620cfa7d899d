"""What fixed point costs: inputs that saturate, scores that are constant, and AUC that is lost."""

import logging
from collections import Counter

import numpy as np

from trackfpga.core.graphs import Graphs
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.nn.metrics import quantization_figures
from trackfpga.nn.rounding import KEPT_SHARE

USUAL_SATURATION = 2 * (1 - KEPT_SHARE)
"""The share of the inputs that formats by range give up on purpose, with a margin."""
FEWEST_ALIKE = 20
"""Fewer edges may well get one score."""

log = logging.getLogger(__name__)


def precision_counts(fixed: FixedProgram, graphs: Graphs, scores: np.ndarray) -> Counter[str]:
    """Return what `warn_of_precision` needs, in counts that add up over chunks. NaN is no score."""
    counts: Counter[str] = Counter()
    for number, features in zip((fixed.nodes, fixed.edges), fixed.scaling.apply(graphs), strict=True):
        low, high = number.decode(np.array([number.low - 1, number.high + 1]))
        counts.update(inputs=features.size, saturated=int(((features < low) | (features > high)).sum()))
    scores = scores[~np.isnan(scores)]
    constant = len(scores) >= FEWEST_ALIKE and scores.min() == scores.max()
    return counts + Counter(scored=len(scores), constant=len(scores) * int(constant))


def warn_of_precision(counts: Counter[str]) -> None:
    if counts["saturated"] > USUAL_SATURATION * counts["inputs"]:
        log.warning(
            f"{counts['saturated']:,} of {counts['inputs']:,} input features saturate: they lie beyond their "
            "fixed-point range, which `trackfpga info` shows. Check their units, or calibrate on such graphs."
        )
    if counts["constant"]:
        log.warning(
            f"The fixed-point scores are constant: {counts['constant']:,} of {counts['scored']:,} edges "
            "get one and the same. Check the inputs' units, or quantize with more bits."
        )


def auc_loss(graphs: Graphs, floating: np.ndarray, scores: np.ndarray) -> float:
    """It is NaN without both true and false edges."""
    return quantization_figures(graphs.labels, floating, scores)["auc_loss"]


def review(fixed: FixedProgram, graphs: Graphs, floating: np.ndarray, max_auc_loss: float) -> float:
    """Warn of what a new fixed-point model loses on graphs that have these scores in floating point.

    Return the AUC that it loses, if that is too much, and else 0.
    """
    scores = fixed.to_scores(fixed.logits(graphs))
    warn_of_precision(precision_counts(fixed, graphs, scores))
    if (loss := auc_loss(graphs, floating, scores)) > max_auc_loss:
        log.warning(
            f"The fixed-point model loses {loss:.4f} of AUC on {len(scores):,} edges, and `max_auc_loss` is "
            f"{max_auc_loss:g}. Give it more bits, or use quantization-aware training."
        )
        return loss
    return 0.0
