"""The section of the report for `edges`."""

from collections.abc import Iterator

from trackfpga.methods.sections import auc_rows, capacity_rows, score_plots, track_displays, track_row
from trackfpga.report.material import Material, Plot, Results, Row, row
from trackfpga.report.quantities import known, number, share
from trackfpga.report.section import BACKENDS_NOTE, ReportSection


class EdgesSection(ReportSection):
    def rows(self, results: Results) -> Iterator[Row]:
        (graph,) = results.graphs["segments"].values()
        for key in ("graphs", "nodes", "edges"):
            yield row(key, number(graph[key]), "graphs")
        yield row("graph purity", share(graph["purity"], graph["edges"]), "graphs")
        if known(graph["efficiency"]) and graph["efficiency"]:
            pairs = graph["true_edges"] / graph["efficiency"]
            yield row("graph efficiency", share(graph["efficiency"], pairs), "graphs")
        yield from auc_rows(results, "edge")
        yield from capacity_rows(results)
        yield track_row(results, "double-majority efficiency", "efficiency", ">")
        yield track_row(results, "tracks with no double majority", "ghost_rate", "<")
        if results.config.detector == "trackml":
            yield track_row(results, "TrackML score", "trackml_score", ">")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from score_plots(material)

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} Tracks are evaluated on the hits that are nodes of a graph."
