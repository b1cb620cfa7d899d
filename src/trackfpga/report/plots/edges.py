"""How well the network tells true edges from false ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import precision_recall_curve, roc_curve

from trackfpga.nn.metrics import edge_figures
from trackfpga.report.plots.canvas import FALSE, TRUE, legend_above, panels, segment_name


class ScoredEdges(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    """0 for an edge beyond the capacity."""
    threshold: float
    """The lowest score that passes, on the host and on the chip."""


Segments = Mapping[int, ScoredEdges]


def loss_plot(histories: Mapping[str, list[dict[str, Any]]]) -> Figure:
    figure, axes = panels(len(histories))
    for one, (number, history) in zip(axes, histories.items(), strict=True):
        for share, label in (("train", "training events"), ("validation", "validation events")):
            one.plot(
                range(1, len(history) + 1), [epoch[f"{share}_loss"] for epoch in history], ".-", label=label
            )
        one.set(title=segment_name(number), xlabel="epoch", ylabel="mean loss")
        one.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(figure)
    return figure


def score_plot(segments: Segments, item: str) -> Figure:
    figure, axes = panels(len(segments))
    for one, (number, (labels, scores, _)) in zip(axes, segments.items(), strict=True):
        for chosen, colour, label in ((labels, TRUE, f"true {item}s"), (~labels, FALSE, f"false {item}s")):
            one.stairs(*np.histogram(scores[chosen], 25, (0, 1)), color=colour, linewidth=1.8, label=label)
        one.set(title=segment_name(number), xlabel="score (probability)", ylabel=f"{item}s in a bin of 0.04")
        one.set_yscale("symlog", linthresh=1)
    legend_above(figure)
    return figure


def roc_plot(segments: Segments, item: str) -> Figure:
    figure, axes = panels(len(segments))
    for one, (number, (labels, scores, threshold)) in zip(axes, segments.items(), strict=True):
        if 0 < labels.sum() < len(labels):
            one.plot(*roc_curve(labels, scores)[:2])
        one.set(xscale="log", xlim=(1e-4, 1), ylim=(0, 1.02))
        one.set(xlabel=f"false {item}s that pass (share)", ylabel=f"true {item}s that pass (share)")
        one.set_title(f"{segment_name(number)}: AUC {edge_figures(labels, scores, threshold)['auc']:.4f}")
    return figure


def threshold_plot(segments: Segments, item: str) -> Figure:
    figure, axes = panels(len(segments))
    for one, (number, (labels, scores, threshold)) in zip(axes, segments.items(), strict=True):
        if labels.any():
            purity, efficiency, thresholds = precision_recall_curve(labels, scores, drop_intermediate=True)
            one.plot(thresholds, purity[:-1], label="purity")
            one.plot(thresholds, efficiency[:-1], label="efficiency")
        one.axvline(threshold, color="k", linestyle=":", label="the threshold in use")
        one.set(
            title=segment_name(number),
            xlabel="threshold on the score",
            ylabel=f"share of {item}s",
            ylim=(0.6, 1.005),
        )
    legend_above(figure)
    return figure


def false_positive_plot(segments: Segments, item: str) -> Figure:
    figure, axes = panels(len(segments), height=2.8)
    for one, (number, (labels, scores, _)) in zip(axes, segments.items(), strict=True):
        if 0 < labels.sum() < len(labels):
            rate, _, thresholds = roc_curve(labels, scores)
            one.plot(thresholds[1:], rate[1:])
        one.set(yscale="log", ylim=(1e-5, 1), title=segment_name(number))
        one.set(xlabel="threshold on the score", ylabel=f"false {item}s that pass (share)")
    return figure


def confusion_plot(segments: Segments, item: str) -> Figure:
    figure, axes = panels(len(segments), height=2.6)
    for one, (number, own) in zip(axes, segments.items(), strict=True):
        figures = edge_figures(*own)
        counts = np.array(
            [[figures[f"{truth}_{cut}"] for cut in ("passed", "rejected")] for truth in ("true", "false")]
        )
        shares = counts / max(counts.sum(), 1)
        one.imshow(shares, cmap="Blues", vmin=0, vmax=1.2, aspect=0.55)
        for (row, column), count in np.ndenumerate(counts):
            text = f"{count:,} {item}s\n{shares[row, column]:.1%}"
            ink = "white" if shares[row, column] > 0.7 else "black"
            one.text(column, row, text, color=ink, ha="center", va="center")
        one.set_xticks([0, 1], ["passed", "rejected"])
        one.set_yticks([0, 1], ["true", "false"])
        one.set_title(f"{segment_name(number)}, threshold {own.threshold:.2f}")
    return figure
