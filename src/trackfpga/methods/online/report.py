"""The online tracker's section of the report, beside the same design with cuts in the network's place."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from trackfpga.methods.fitted.report import IN_BURSTS, stream_plots
from trackfpga.methods.online.candidates import streams_of
from trackfpga.methods.online.metrics import CHOOSERS
from trackfpga.methods.online.running import run_model
from trackfpga.methods.online.tracking import tracked
from trackfpga.methods.sections import ARITHMETIC, loss_plots, plain_row
from trackfpga.report.material import Material, Plot, Results, Row, listed
from trackfpga.report.section import ReportSection

FIGURES = (
    ("measured", "measured", ".3f", ">"),
    ("efficiency", "efficiency", ".3f", ">"),
    ("ghosts", "ghost_rate", ".3f", "<"),
    ("clones", "clone_rate", ".3f", "<"),
    ("median momentum error", "momentum_error", ".4f", "<"),
    ("median t0 error, ns", "t0_error_ns", ".2f", "<"),
)
STAGES = {
    "front": "a pure candidate in stations 1-2",
    "middle": "and in stations 3-4, or past them",
    "back": "and in stations 5-6",
    "momentum": "with q/p right to 10%",
}


class OnlineSection(ReportSection):
    reference = "with cuts"
    results = "tracks"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        for name, key, spec, side in FIGURES:
            ours = metrics[results.config.online.chooser][key]
            verdict = results.verdict(key, ours, side)
            yield Row(name, listed([metrics["cuts"][key]], spec), listed([ours], spec), verdict, "fixed")
        for key, name in STAGES.items():
            yield plain_row(f"long particles: {name}", [metrics["stages"][key]], ".3f", "fixed")
        for backend, name in ARITHMETIC.items():
            yield plain_row(f"candidate AUC, {name}", [metrics[backend]["edges"]["auc"]], ".4f", backend)
        yield plain_row("latency in cycles, 99th percentile", [metrics["latency_cycles"]], ".0f", "fixed")
        for key in ("late_hits", "dropped_seeds", "dropped_candidates"):
            yield plain_row(key.replace("_", " "), [metrics["counters"][key]], ",d", "fixed")

    def plots(self, material: Material) -> Iterator[Plot]:
        model = material.model
        sample, setup = max(streams_of(material.hits, model.design), key=lambda own: own[1].beam_momentum)

        def find(chooser: str, stream: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
            return tracked(stream, model.with_settings({"online.chooser": chooser}), setup, run_model).tables(
                stream
            )

        chosen_first = sorted(CHOOSERS, key=lambda chooser: chooser != model.design.online.chooser)
        finders = {chooser: partial(find, chooser) for chooser in chosen_first}
        yield from stream_plots(
            sample.drop(columns="iso", errors="ignore"), finders, setup, material.results.config
        )
        yield from loss_plots(material)

    def selection(self, results: Results) -> str:
        return IN_BURSTS
