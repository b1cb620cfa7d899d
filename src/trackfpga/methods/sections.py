"""Rows and plots for the report of any method."""

from collections.abc import Iterator, Mapping

import numpy as np

from trackfpga.methods.method import SHARES, method_of, score_graphs
from trackfpga.report.material import Material, Plot, Results, Row, row, verdict_on
from trackfpga.report.plots import displays, edges
from trackfpga.report.quantities import auc, number, share
from trackfpga.report.section import ReportSection

ARITHMETIC = {"torch": "float", "fixed": "fixed point"}
"""What the rows call each back end."""
MOST_TRACKS_DRAWN = 300
ROUNDING = {
    "auc_loss": "AUC lost in fixed point",
    "score_difference": "mean change of a score in fixed point",
}


class Headline(ReportSection):
    """The section of a method that brings none of its own."""

    def rows(self, results: Results) -> Iterator[Row]:
        for name, value in method_of(results.config).headline(results.config, results.metrics).items():
            yield row(name, number(value, ".4f"))

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from loss_plots(material)


def loss_plots(material: Material) -> Iterator[Plot]:
    if material.histories and all(material.histories.values()):
        caption = "The weights that are kept are those of the lowest validation loss."
        yield Plot("Network", "loss", "Training", caption, edges.loss_plot(material.histories))


def score_plots(material: Material, item: str = "edge") -> Iterator[Plot]:
    model = material.model
    graphs = model.graphs(material.hits)
    segments = {
        n: edges.ScoredEdges(graphs[n].labels, np.nan_to_num(scores.values), model.threshold(n))
        for n, scores in score_graphs(model, graphs, material.backend).items()
    }
    yield from loss_plots(material)
    source = (
        "fixed-point model, which the firmware equals" if material.backend == "fixed" else "float network"
    )
    rates = f"Purity is the true share of passing {item}s; efficiency is the passing share of true {item}s."
    false_rate = f"The share of false {item}s that pass."
    for name, title, caption, plot in (
        ("scores", "Scores", f"Scores here and below come from the {source}.", edges.score_plot),
        ("roc", "ROC", "Higher and further left is better.", edges.roc_plot),
        ("threshold", "Purity and efficiency", rates, edges.threshold_plot),
        ("false_positives", "False-positive rate", false_rate, edges.false_positive_plot),
        (
            "confusion",
            "Confusion matrix",
            f"At the threshold in use. Shares are of all {item}s.",
            edges.confusion_plot,
        ),
    ):
        yield Plot("Network", name, title, caption, plot(segments, item))


def auc_rows(results: Results, item: str) -> Iterator[Row]:
    metrics = results.metrics
    lowest = next(iter(results.config.targets.auc), None)
    for backend, name in ARITHMETIC.items():
        if backend in metrics:
            edges = metrics[backend]["edges"]
            yield row(
                f"{item} AUC, {name}", auc(edges), backend, target=verdict_on(edges["auc"], lowest, ">")
            )
    if gap := metrics.get("quantization"):
        yield from rounding_rows(results, gap, "fixed")


def rounding_rows(results: Results, gap: Mapping[str, float | None], source: str) -> Iterator[Row]:
    for key, name in ROUNDING.items():
        yield row(name, number(gap[key], "z.4f"), source, target=results.verdict(key, gap[key], "<"))


def capacity_rows(results: Results) -> Iterator[Row]:
    if fixed := results.metrics.get("fixed"):
        yield from lost_rows(fixed["beyond_capacity"])


def lost_rows(lost: Mapping[str, int]) -> Iterator[Row]:
    """The first count, of graphs or events, always shows. The others add nothing where it is zero."""
    for place, (name, count) in enumerate(lost.items()):
        if count or not place:
            yield row(f"{name} beyond capacity", number(count), "fixed")


def track_row(results: Results, name: str, key: str, side: str) -> Row:
    backend = "fixed" if "fixed" in results.metrics else "torch"
    tracks = results.metrics[backend]["tracks"]
    return row(
        name, share(tracks[key], tracks[SHARES[key]]), backend, target=results.verdict(key, tracks[key], side)
    )


def track_displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event, hits in material.displayed_events:
        if views := model.detector.views(hits):
            found = method_of(model.design).track(model, hits, material.backend).tables[0]
            caption = "Each line joins the hits of one track that was found."
            track_id = found.track_id.to_numpy()
            if (step := track_id.max(initial=0) // MOST_TRACKS_DRAWN + 1) > 1:
                caption += f" To stay readable, it shows one in {step} of the tracks and of the other hits."
            shown = np.where(track_id >= 0, track_id, np.arange(len(track_id))) % step == 0
            views = [{name: values[shown] for name, values in view.items()} for view in views]
            figure = displays.hit_display(views, [track_id[shown]] * len(views))
            yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
