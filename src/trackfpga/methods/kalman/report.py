"""The whole-track finder's section of the report, beside the classical baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from trackfpga.detectors.panda.conditions import SIMULATED_SETTING, setups_of
from trackfpga.detectors.panda.stream import is_stream
from trackfpga.methods.fitted.metrics import well_measured
from trackfpga.methods.fitted.report import IN_BURSTS, QUANTITIES, fit_quantity, fit_rows, stream_plots
from trackfpga.methods.interaction.report import edge_displays
from trackfpga.methods.kalman import plots
from trackfpga.methods.kalman.method import evaluated_part
from trackfpga.methods.kalman.metrics import matches_of
from trackfpga.methods.kalman.straws import placed
from trackfpga.methods.kalman.tracking import tracks_of
from trackfpga.methods.sections import score_plots
from trackfpga.report.material import Material, Plot, Results, Row, row, verdict_on
from trackfpga.report.quantities import auc, known, number, with_error
from trackfpga.report.section import ReportSection


class KalmanSection(ReportSection):
    baseline = "classical baseline"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        ours, classical = metrics["network"], metrics["classical"]
        verdict = verdict_on(metrics["edges"]["auc"], next(iter(results.config.targets.auc), None), ">")
        yield row("edge AUC", auc(metrics["edges"]), "torch", target=verdict)
        for name, key in (("particles to find", "particles"), ("tracks found", "tracks")):
            yield row(name, number(ours[key]), "torch", baseline=number(classical[key]))
        yield from fit_rows(results, list(QUANTITIES), ours, classical, "torch")
        for key, label in plots.LABELS.items():
            if known(ours["pull_widths"][key]):
                widths = [pull_width(own, key) for own in (ours, classical)]
                yield row(f"width of the {label} pulls", widths[0], "torch", baseline=widths[1])
        if fixed := metrics.get("fixed"):
            yield row("edge AUC, fixed point", auc(fixed["edges"]), "fixed")
            yield row("efficiency, fixed point", fit_quantity(fixed["network"], "efficiency"), "fixed")

    def plots(self, material: Material) -> Iterator[Plot]:
        whole, material = material, replace(material, hits=evaluated_part(material.hits))
        found = tracks_of(material.model, material.hits)
        if not is_stream(material.hits):
            yield from _event_displays(material)
        yield from _stream_plots(material)
        caption = (
            "A particle is found if one track holds 80% of its hits and is 80% pure. Bars span one sigma."
        )
        figure = plots.efficiency_plot(material.results.metrics)
        yield Plot("Tracks", "efficiency", "Efficiency and momentum resolution", caption, figure)
        caption = (
            "A pull is the fit less the truth, over the fit's error; here of the tracks that cross the whole "
            "dipole. A width is half the range of the central 68%. The outermost bins hold all beyond them."
        )
        figure = plots.pull_plot(well_measured(matches_of(material.hits, found)))
        yield Plot("Tracks", "pulls", "Errors and pulls", caption, figure)
        caption = (
            "A residual is a hit less the fit of its track's other hits, towards +x. A layer that stands at "
            "+dx from where the conditions have it shows a mean near -dx."
        )
        yield Plot(
            "Tracks",
            "residuals",
            "Residuals and chi2",
            caption,
            plots.residual_plot(placed(material.hits), found),
        )
        yield from score_plots(whole)

    def selection(self, results: Results) -> str:
        in_stream = "t0_error_ns" in results.metrics["network"]
        return IN_BURSTS if in_stream else super().selection(results)

    def note(self, results: Results) -> str:
        return (
            "The baseline follows single hits from the target, with no network. A particle to find has a "
            "mean pz of 0.5 GeV/c or more, and hits in 24 layers. "
            "Errors and charges are of tracks above 1 GeV/c."
        )


def pull_width(figures: Mapping[str, Any], key: str) -> str:
    return with_error(figures["pull_widths"][key], figures["uncertainties"]["pull_widths"][key])


def _event_displays(material: Material) -> Iterator[Plot]:
    for event, hits in material.displayed_events:
        caption = "Each colour is one fitted track, with its momentum and the sign of its charge."
        ((_, setup),) = setups_of(hits, material.model.design.conditions)
        figure = plots.track_display(hits, tracks_of(material.model, hits), setup.planes)
        yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
    yield from edge_displays(material)


def _stream_plots(material: Material) -> Iterator[Plot]:
    """Of the hits of one magnet setting."""
    model, hits = material.model, material.hits
    rows, setup = max(setups_of(hits, model.design.conditions), key=lambda own: own[1].beam_momentum)
    if SIMULATED_SETTING in hits:
        model = model.with_settings({"conditions.beam_momentum": setup.beam_momentum})

    def find(finder: str, stream: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        found = tracks_of(model.with_settings({"tracks.finder": finder}), stream)
        return stream[["hit_id"]].assign(track_id=found.track_id), found.tracks

    chosen_first = sorted(plots.FINDERS, key=lambda finder: finder != model.design.tracks.finder)
    finders = {plots.FINDERS[finder]: partial(find, finder) for finder in chosen_first}
    return stream_plots(hits.iloc[rows], finders, setup, material.results.config)
