"""The section of the report for `edges`."""

from collections.abc import Iterator, Mapping

from trackfpga.methods.sections import (
    auc_rows,
    capacity_rows,
    plain_row,
    score_plots,
    track_displays,
    track_row,
)
from trackfpga.report.material import Material, Plot, Results, Row
from trackfpga.report.section import BACKENDS_NOTE, ReportSection


class EdgesSection(ReportSection):
    reference = "the slides"

    def rows(self, results: Results) -> Iterator[Row]:
        (graph,) = results.graphs["segments"].values()
        on_trackml = results.config.detector == "trackml"
        sizes = [graph[key] for key in ("graphs", "nodes", "edges")]
        yield plain_row("graphs, nodes, edges", sizes, ",d", "graphs")
        yield plain_row("graph purity, efficiency", [graph["purity"], graph["efficiency"]], ".3f", "graphs")
        true_edges = graph["true_edges"] / results.graphs["hits"]
        yield plain_row("true edges for each hit", [true_edges], ".3f", "graphs")
        yield from auc_rows(results, "edge", "0.983" * on_trackml)
        yield from capacity_rows(results)
        yield track_row(results, "double-majority efficiency", "", "efficiency", ">")
        yield track_row(results, "tracks with no double majority", "", "ghost_rate", "<")
        yield track_row(results, "TrackML score", "", "trackml_score", ">")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from score_plots(material)

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} Tracks are evaluated on the hits that are nodes of a graph."

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return {"latency": "under 200 cycles of 5 ns"} if results.config.detector == "trackml" else {}
