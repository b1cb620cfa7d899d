"""A transformer's section of the report."""

from collections.abc import Iterator, Mapping

from trackfpga.methods.sections import ARITHMETIC, capacity_rows, loss_plots, track_displays
from trackfpga.report.material import Material, Plot, Results, Row, row
from trackfpga.report.quantities import number, share
from trackfpga.report.section import ReportSection

TARGETS = {"torch": "fit_accuracy", "fixed": "integer_fit_accuracy"}


class TransformerSection(ReportSection):
    results = "bytes"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        for backend, name in ARITHMETIC.items():
            if backend in metrics:
                tracks = metrics[backend]["tracks"]
                verdict = results.verdict(TARGETS[backend], tracks["fit_accuracy"], ">")
                yield row(f"FitAccuracy, {name}", _fit_accuracy(tracks), backend, target=verdict)
        if alone := metrics["torch"].get("hit_by_hit"):
            yield row("FitAccuracy, each hit in its likeliest class", _fit_accuracy(alone), "torch")
        raw = _fit_accuracy(metrics["raw_directions"]["tracks"])
        yield row("FitAccuracy of the hits' own directions", raw, "no network")
        for name, error in metrics["torch"].get("median_errors", {}).items():
            yield row(f"median error of {name}", number(error, ".4f"), "torch")
        yield from capacity_rows(results)

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from loss_plots(material)


def _fit_accuracy(tracks: Mapping[str, float]) -> str:
    """It counts hits, but those of one particle stand or fall together."""
    return share(tracks["fit_accuracy"], tracks["particles"])
