"""The section of the report for `tracklets`."""

from collections.abc import Iterator, Mapping

from trackfpga.config import Design
from trackfpga.methods.method import score_graphs
from trackfpga.methods.sections import (
    ARITHMETIC,
    plain_row,
    score_plots,
)
from trackfpga.report.material import Material, Plot, Results, Row, known, listed, verdict_on
from trackfpga.report.plots import displays, tracks
from trackfpga.report.section import BACKENDS_NOTE, ReportSection

THESIS_HARDWARE = {
    "check": "not checked",
    "latency": "345 cycles",
    "interval": "247 cycles",
    "area": "87%, 34%",
    "minutes": "over 11 hours at 45 nodes",
}


class TrackletsSection(ReportSection):
    reference = "the thesis"

    def rows(self, results: Results) -> Iterator[Row]:
        targets = results.config.targets
        metrics = results.metrics
        built = results.graphs["segments"]
        fixed = metrics["fixed"]
        segments = ", ".join(built)
        # The thesis has figures for its own three segments and for the full graph only.
        thesis = {
            ((1, 8), (8, 16), (16, 24)): ("0.989, 0.989, 0.984 (width 32)", "0.855, 0.845, 0.23", "0.632"),
            (): ("0.969", "0.821, 0.860, 0.36", "0.599"),
        }.get(results.config.graphs.segments, ("", "", ""))
        for name in ("nodes", "edges", "true_edges"):
            counts = [segment[name] for segment in built.values()]
            yield plain_row(f"{name.replace('_', ' ')}, segments {segments}", counts, "d", "graphs")
        for backend, name in ARITHMETIC.items():
            auc = [segment["edges"]["auc"] for segment in metrics[backend]["segments"].values()]
            verdict = verdict_on(auc, targets.auc, ">" * len(auc))
            yield Row(f"edge AUC, {name}", thesis[0], listed(auc, ".4f"), verdict, backend)
        means = fixed["mean"]["tracklets"]
        quality = [means["purity"], means["coverage"], means["ghost_rate"]]
        verdict = verdict_on(quality, [targets.purity, targets.coverage, targets.ghost_rate], ">><")
        yield Row("tracklet purity, coverage, ghosts", thesis[1], listed(quality, ".3f"), verdict, "fixed")
        found = [means["fully_found_of_reconstructed"]]
        yield plain_row("fully found, of the tracklets found", found, ".3f", "fixed", thesis[2])
        yield plain_row("fully found, of the true tracklets", [means["fully_found"]], ".3f", "fixed")
        cuts = [segment["beyond_capacity"] for segment in fixed["segments"].values()]
        lost = [sum(cut[name] for cut in cuts) for name in ("graphs", "hits", "edges")]
        yield plain_row("graphs, hits, edges beyond capacity", lost, "d", "fixed", "5% of graphs")
        compared = metrics["quantization"].values()
        gaps = [
            max((abs(segment[name]) for segment in compared if known(segment[name])), default=None)
            for name in ("auc_loss", "score_difference")
        ]
        verdict = verdict_on(gaps, [targets.auc_loss, targets.score_difference], "<<")
        yield Row("fixed against torch: AUC, mean score", "", listed(gaps, ".4f"), verdict, "worst segment")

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

    def note(self, results: Results) -> str:
        hardware = " Its hardware figures are HLS estimates at a 2 ns clock, which is faster than ours."
        physics = "The thesis's physics figures come from other events."
        return f"{BACKENDS_NOTE} {physics}{hardware * bool(results.synth)}"

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return THESIS_HARDWARE

    def selection(self, results: Results) -> str:
        filtered = results.config.filters.use_truth
        return "after filters that use the truth" if filtered else "unfiltered by truth"


def edge_displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event, hits in material.displayed_events:
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, material.backend)
        passed = {n: scores[n].values >= own.balanced_threshold for n, own in model.segments.items()}
        caption = "A true edge joins two hits of one particle. Edges pass where purity equals efficiency."
        figure = displays.edge_display(hits, graphs, passed)
        yield Plot("Events", f"edges_{event}", f"Event {event}: edges", caption, figure)
