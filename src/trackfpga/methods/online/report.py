"""The online tracker's section of the report, beside the same design with cuts in the network's place."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from trackfpga.methods.fitted.report import IN_BURSTS, fit_rows, stream_plots
from trackfpga.methods.online.candidates import streams_of
from trackfpga.methods.online.layout import CYCLE_NS
from trackfpga.methods.online.metrics import CHOOSERS
from trackfpga.methods.online.running import run_model
from trackfpga.methods.online.tracking import tracked
from trackfpga.methods.sections import auc_rows, loss_plots
from trackfpga.report.material import Material, Plot, Results, Row, row
from trackfpga.report.quantities import cycles, number, share
from trackfpga.report.section import ReportSection

FIGURES = "measured", "efficiency", "ghost_rate", "clone_rate", "momentum_error", "t0_error_ns"
STAGES = {
    "front": "a pure candidate in stations 1-2",
    "middle": "and in stations 3-4, or past them",
    "back": "and in stations 5-6",
    "momentum": "with q/p right to 10%",
}


class OnlineSection(ReportSection):
    baseline = "with cuts"
    results = "tracks"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        yield from fit_rows(
            results, FIGURES, metrics[results.config.online.chooser], metrics["cuts"], "fixed"
        )
        for key, name in STAGES.items():
            kept = share(metrics["stages"][key], metrics["long_particles"])
            yield row(f"long particles: {name}", kept, "fixed")
        yield from auc_rows(results, "candidate")
        yield row("latency, 99th percentile", cycles(metrics["latency_cycles"], CYCLE_NS), "fixed")
        for key in ("late_hits", "dropped_seeds", "dropped_candidates"):
            yield row(key.replace("_", " "), number(metrics["counters"][key]), "fixed")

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
