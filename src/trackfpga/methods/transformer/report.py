"""A transformer's section of the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from trackfpga.methods.sections import ARITHMETIC, capacity_rows, loss_plots, track_displays
from trackfpga.report.material import Material, Plot, Results, Row, row
from trackfpga.report.quantities import cycles, number, share
from trackfpga.report.section import ReportSection

TARGETS = {"torch": "fit_accuracy", "fixed": "integer_fit_accuracy"}
BASELINES = {
    "raw_directions": "the hits' own directions",
    "raw_slopes": "the hits' own slopes",
    "helix_search": "a search for helices",
}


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
        for baseline, name in BASELINES.items():
            if baseline in metrics:
                yield row(f"FitAccuracy of {name}", _fit_accuracy(metrics[baseline]["tracks"]), "no network")
        for name, error in metrics["torch"].get("median_errors", {}).items():
            yield row(f"median error of {name}", number(error, ".4f"), "torch")
        yield from capacity_rows(results)
        if kernel := (results.synth or {}).get("kernel"):
            yield from _kernel_rows(results, kernel)

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from loss_plots(material)


def _kernel_rows(results: Results, kernel: Mapping[str, Any]) -> Iterator[Row]:
    """What the latency and the area below are for."""
    yield row("layers on the chip", "{} to {}".format(*kernel["chip_layers"]), "config")
    yield row("hits in a full event", number(kernel["memory"]["hits"]), "config")
    if "lanes" in kernel:  # an older run has none
        yield row("lanes", number(kernel["lanes"]), "config")
        yield row("multipliers", number(kernel["multipliers"]), "model")
        yield row("LUTs that serve as memory", number(kernel["memory"]["lutram"]), "model")
        loading = cycles(kernel["load_cycles"], results.config.hardware.clock_ns)
        yield row("loading the weights, once", loading, "model")


def _fit_accuracy(tracks: Mapping[str, float]) -> str:
    """It counts hits, but those of one particle stand or fall together."""
    return share(tracks["fit_accuracy"], tracks["particles"])
