"""TrackNN's section of the report, beside its paper."""

from collections.abc import Iterator

from trackfpga.methods.sections import (
    OTHER_EVENTS,
    auc_rows,
    plain_row,
    score_plots,
    track_displays,
    track_row,
)
from trackfpga.report.material import Material, Plot, Results, Row
from trackfpga.report.section import BACKENDS_NOTE, ReportSection


class TripletsSection(ReportSection):
    reference = "TrackNN"

    def rows(self, results: Results) -> Iterator[Row]:
        (graph,) = results.graphs["segments"].values()
        fewer = results.metrics["times_fewer"]
        yield plain_row("candidates an event", [graph["edges"] / results.graphs["events"]], ",.0f", "search")
        yield plain_row(
            "times fewer than all with these gaps, with the paper's", list(fewer.values()), ",.0f", "search"
        )
        yield plain_row("true triplets kept", [graph["efficiency"]], ".4f", "search")
        kept = list(results.metrics["true_kept"].values())
        yield plain_row("true triplets among all with these gaps, with the paper's", kept, ".4f", "truth")
        yield from auc_rows(results, "triplet", "")
        yield track_row(results, "efficiency", "0.92", "efficiency", ">")
        yield track_row(results, "efficiency for long tracks", "", "long_efficiency", ">")
        yield track_row(results, "ghosts", "purity 0.97", "ghost_rate", "<")
        yield track_row(results, "clones", "", "clone_rate", "<")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from score_plots(material, "triplet")

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} {OTHER_EVENTS}"
