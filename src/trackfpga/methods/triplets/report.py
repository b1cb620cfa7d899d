"""TrackNN's section of the report."""

from collections.abc import Iterator

from trackfpga.methods.sections import auc_rows, score_plots, track_displays, track_row
from trackfpga.report.material import Material, Plot, Results, Row, row
from trackfpga.report.quantities import number, share
from trackfpga.report.section import ReportSection


class TripletsSection(ReportSection):
    def rows(self, results: Results) -> Iterator[Row]:
        (graph,) = results.graphs["segments"].values()
        yield row("candidates an event", number(graph["edges"] / results.graphs["events"], ",.0f"), "search")
        yield row("true triplets kept", share(graph["efficiency"], graph["true_edges"]), "search")
        yield from auc_rows(results, "triplet")
        yield track_row(results, "efficiency", "efficiency", ">")
        yield track_row(results, "efficiency for long tracks", "long_efficiency", ">")
        yield track_row(results, "ghosts", "ghost_rate", "<")
        yield track_row(results, "clones", "clone_rate", "<")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from score_plots(material, "triplet")
