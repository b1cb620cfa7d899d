"""What the layouts of all methods share."""

from collections.abc import Iterator, Mapping

import numpy as np

from trackfpga.methods.scoring import score_graphs
from trackfpga.report.material import Material, Plot, Results, Row
from trackfpga.report.plots import edges

BACKENDS_NOTE = "Here torch is the float network, and fixed its integer form."


class Layout:
    reference = ""
    """The heading of the column that the run stands beside."""
    results = "scores"
    """What the firmware puts out."""

    def rows(self, results: Results) -> Iterator[Row]:
        raise NotImplementedError

    def plots(self, material: Material) -> Iterator[Plot]:
        raise NotImplementedError

    def note(self, results: Results) -> str:
        return BACKENDS_NOTE

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        """Return the reference's figures for the rows `check, latency, interval, area, memory, minutes`."""
        return {}

    def selection(self, results: Results) -> str:
        """Say how far truth chose the hits."""
        data = results.config.data
        ways = [f"pT above {data.truth_min_pt:g} GeV/c"] if data.truth_min_pt else []
        ways += ["small events of {} to {} particles".format(*data.small_events)] if data.small_events else []
        return f"selected by truth: {', '.join(ways)}" if ways else "unfiltered by truth"


def loss_plots(material: Material) -> Iterator[Plot]:
    if all(material.histories.values()):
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
    source = "integer model, which the firmware equals" if material.backend == "fixed" else "float network"
    rates = f"Purity is the true share of passing {item}s; efficiency is the passing share of true {item}s."
    for name, title, caption, plot in (
        ("scores", "Scores", f"Scores here and below come from the {source}.", edges.score_plot),
        ("roc", "ROC", "Higher and further left is better.", edges.roc_plot),
        ("threshold", "Purity and efficiency", rates, edges.threshold_plot),
        (
            "false_positives",
            "False-positive rate",
            f"The share of false {item}s that pass.",
            edges.false_positive_plot,
        ),
        ("confusion", "Confusion matrix", f"Shares are of all {item}s.", edges.confusion_plot),
    ):
        yield Plot("Network", name, title, caption, plot(segments, item))
