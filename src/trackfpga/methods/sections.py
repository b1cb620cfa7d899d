"""Rows and plots for the report of any method."""

from collections.abc import Iterator, Sequence

import numpy as np

from trackfpga.methods.method import method_of, score_graphs
from trackfpga.report.material import Material, Plot, Results, Row, listed, verdict_on
from trackfpga.report.plots import displays, edges
from trackfpga.report.section import ReportSection

OTHER_EVENTS = "The published figures come from other events."
ARITHMETIC = {"torch": "float", "fixed": "fixed point"}
"""What the rows call each back end."""


class Headline(ReportSection):
    """The section of a method that brings none of its own."""

    def rows(self, results: Results) -> Iterator[Row]:
        for name, value in method_of(results.config).headline(results.config, results.metrics).items():
            yield plain_row(name, [value], ".4f", "")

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
        n: edges.ScoredEdges(
            graphs[n].labels, np.nan_to_num(scores.values), model.segments[n].balanced_threshold
        )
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
        ("confusion", "Confusion matrix", f"Shares are of all {item}s.", edges.confusion_plot),
    ):
        yield Plot("Network", name, title, caption, plot(segments, item))


def plain_row(name: str, values: Sequence[float], spec: str, source: str, published: str = "") -> Row:
    """Return a row with no target."""
    return Row(name, published, listed(values, spec), "", source)


def auc_rows(results: Results, item: str, published: str) -> Iterator[Row]:
    metrics = results.metrics
    targets = results.config.targets
    for backend, name in ARITHMETIC.items():
        if backend in metrics:
            auc = [metrics[backend]["edges"]["auc"]]
            verdict = verdict_on(auc, targets.auc, ">")
            yield Row(f"{item} AUC, {name}", published, listed(auc, ".4f"), verdict, backend)
    if gap := metrics.get("quantization"):
        gaps = [gap["auc_loss"], gap["score_difference"]]
        verdict = verdict_on(gaps, [targets.auc_loss, targets.score_difference], "<<")
        yield Row("AUC lost in fixed point, mean score difference", "", listed(gaps, "z.4f"), verdict, "")


def capacity_rows(results: Results) -> Iterator[Row]:
    if fixed := results.metrics.get("fixed"):
        lost = fixed["beyond_capacity"]
        yield plain_row(f"{', '.join(lost)} beyond capacity", list(lost.values()), "d", "fixed")


def track_row(results: Results, name: str, published: str, key: str, side: str) -> Row:
    backend = "fixed" if "fixed" in results.metrics else "torch"
    ours = results.metrics[backend]["tracks"][key]
    return Row(name, published, listed([ours], ".4f"), results.verdict(key, ours, side), backend)


def track_displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event, hits in material.displayed_events:
        if views := model.detector.views(hits):
            found = method_of(model.design).track(model, hits, material.backend).tables[0]
            caption = "Each line joins the hits of one track that was found."
            figure = displays.hit_display(views, [found.track_id.to_numpy()] * len(views))
            yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
