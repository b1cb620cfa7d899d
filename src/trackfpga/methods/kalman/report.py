"""The whole-track finder's section of the report, beside the classical baseline."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from trackfpga.detectors.panda.conditions import SIMULATED_SETTING, setups_of
from trackfpga.detectors.panda.stream import is_stream
from trackfpga.methods.fitted.metrics import well_measured
from trackfpga.methods.fitted.report import IN_BURSTS, stream_plots
from trackfpga.methods.interaction.report import edge_displays
from trackfpga.methods.kalman import plots
from trackfpga.methods.kalman.method import evaluated_part
from trackfpga.methods.kalman.metrics import matches_of
from trackfpga.methods.kalman.straws import placed
from trackfpga.methods.kalman.tracking import tracks_of
from trackfpga.methods.sections import score_plots
from trackfpga.report.material import Material, Plot, Results, Row, listed, verdict_on
from trackfpga.report.section import ReportSection


class KalmanSection(ReportSection):
    reference = "classical baseline"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics, (graph,) = results.metrics, results.graphs["segments"].values()
        yield Row("edges, true edges", "", listed([graph["edges"], graph["true_edges"]], "d"), "", "")
        auc = [metrics["edges"]["auc"]]
        yield Row("edge AUC", "", listed(auc, ".4f"), verdict_on(auc, results.config.targets.auc, ">"), "")
        for name, key, spec, side in (
            ("particles to find", "particles", "d", ""),
            ("tracks found", "tracks", "d", ""),
            ("efficiency", "efficiency", ".4f", ">"),
            ("found with no hit wrong or missing", "perfect", ".4f", ""),
            ("long particles measured to 10%", "measured", ".4f", ""),
            ("ghosts", "ghost_rate", ".4f", "<"),
            ("clones", "clone_rate", ".4f", "<"),
            ("median momentum error above 1 GeV/c", "momentum_error", ".4f", "<"),
            ("right charge above 1 GeV/c", "right_charge", ".4f", ""),
            ("median t0 error above 1 GeV/c (ns)", "t0_error_ns", ".2f", ""),
            ("width of the t0 pulls", "t0_pull_width", ".2f", ""),
            ("median chi2 / ndf", "chi2_per_ndf", ".2f", ""),
            ("width of the residuals (cm)", "residual_width", ".4f", ""),
        ):
            if key not in metrics["network"]:  # only a stream has a t0
                continue
            baseline, ours = (metrics[finder][key] for finder in ("classical", "network"))
            yield Row(
                name, listed([baseline], spec), listed([ours], spec), results.verdict(key, ours, side), ""
            )
        for name, label in plots.LABELS.items():
            widths = (
                listed([metrics[finder]["pull_widths"][name]], ".2f") for finder in ("classical", "network")
            )
            yield Row(f"width of the {label} pulls", next(widths), next(widths), "", "")
        if fixed := metrics.get("fixed"):
            yield Row(
                "in fixed point: edge AUC, efficiency",
                "",
                listed([fixed["edges"]["auc"], fixed["network"]["efficiency"]], ".4f"),
                "",
                "",
            )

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
            "The thesis finds no whole tracks. The baseline follows single hits from the target, "
            "with no network. A particle to find has a mean pz of 0.5 GeV/c or more, and hits in 24 layers."
        )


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
