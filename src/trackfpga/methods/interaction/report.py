"""The section of the report for `tracklets`."""

from collections import Counter
from collections.abc import Iterator

from trackfpga.config import Design
from trackfpga.methods.interaction.tracklets import tracklet_uncertainties
from trackfpga.methods.method import score_graphs
from trackfpga.methods.sections import (
    ARITHMETIC,
    ROUNDING,
    lost_rows,
    rounding_rows,
    score_plots,
)
from trackfpga.report.material import Material, Plot, Results, Row, row, verdict_on
from trackfpga.report.plots import displays, tracks
from trackfpga.report.quantities import auc, known, number, with_error
from trackfpga.report.section import ReportSection

TRACKLET_FIGURES = (
    ("tracklet purity", "purity", ">"),
    ("tracklet coverage", "coverage", ">"),
    ("ghosts", "ghost_rate", "<"),
    ("fully found, of the tracklets found", "fully_found_of_reconstructed", ">"),
    ("fully found, of the true tracklets", "fully_found", ">"),
)


class TrackletsSection(ReportSection):
    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        for key in ("nodes", "edges", "true_edges"):
            count = sum(segment[key] for segment in results.graphs["segments"].values())
            yield row(key.replace("_", " "), number(count), "graphs")
        for backend, name in ARITHMETIC.items():
            lowest = iter(results.config.targets.auc)
            for n, segment in metrics[backend]["segments"].items():
                figure = f"edge AUC{f' in segment {n}' * (n != '0')}, {name}"
                verdict = verdict_on(segment["edges"]["auc"], next(lowest, None), ">")
                yield row(figure, auc(segment["edges"]), backend, target=verdict)
        yield from self.tracklet_rows(results)
        lost: Counter[str] = Counter()
        for segment in metrics["fixed"]["segments"].values():
            lost.update(segment["beyond_capacity"])
        yield from lost_rows(lost)
        gaps = metrics["quantization"].values()
        worst = {
            key: max((abs(gap[key]) for gap in gaps if known(gap[key])), default=None) for key in ROUNDING
        }
        yield from rounding_rows(results, worst, "worst segment")

    def tracklet_rows(self, results: Results) -> Iterator[Row]:
        """Each is the mean over the segments."""
        fixed = results.metrics["fixed"]
        means, errors = fixed["mean"]["tracklets"], tracklet_uncertainties(fixed["segments"])
        for name, key, side in TRACKLET_FIGURES:
            verdict = results.verdict(key, means[key], side)
            yield row(name, with_error(means[key], errors[key]), "fixed", target=verdict)

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from edge_displays(material)
        caption = (
            "Purity is the share of a tracklet's hits from its main particle, and coverage the share of that "
            "particle's hits on it. Both are 1 for a fully found one. A ghost is under 80% pure."
        )
        segments = material.results.metrics["fixed"]["segments"]
        figure = tracks.tracklet_plot(segments, self.linking(material.model.design))
        yield Plot("Tracklets", "tracklets", "Tracklet quality", caption, figure)
        yield from score_plots(material)

    def linking(self, design: Design) -> str:
        """Name the way from edges to tracklets."""
        return design.tracking.method

    def selection(self, results: Results) -> str:
        filtered = results.config.filters.use_truth
        return "after filters that use the truth" if filtered else "unfiltered by truth"


def edge_displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event, hits in material.displayed_events:
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, material.backend)
        passed = {n: scores[n].values >= model.threshold(n) for n in model.segments}
        caption = "A true edge joins two hits of one particle. Edges pass at the threshold in use."
        figure = displays.edge_display(hits, graphs, passed)
        yield Plot("Events", f"edges_{event}", f"Event {event}: edges", caption, figure)
