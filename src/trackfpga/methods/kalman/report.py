"""The whole-track finder's section of the report, beside the classical baseline."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trackfpga.detectors.panda.geometry import LAYER, LAYERS_PER_STATION
from trackfpga.methods.interaction.report import edge_displays
from trackfpga.methods.kalman.finder import Found, trajectory
from trackfpga.methods.kalman.method import tracks_of
from trackfpga.methods.sections import score_plots
from trackfpga.report.material import Material, Plot, Results, Row, held, listed
from trackfpga.report.plots import tracks
from trackfpga.report.plots.canvas import COLOURS, legend_above, panels
from trackfpga.report.section import ReportSection


class KalmanSection(ReportSection):
    reference = "classical baseline"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics, (graph,) = results.metrics, results.graphs["segments"].values()
        yield Row("edges, true edges", "", listed([graph["edges"], graph["true_edges"]], "d"), "", "")
        auc = [metrics["edges"]["auc"]]
        yield Row("edge AUC", "", listed(auc, ".4f"), held(auc, results.config.targets.auc, ">"), "")
        for name, key, spec, side in (
            ("particles to find", "particles", "d", ""),
            ("tracks found", "tracks", "d", ""),
            ("efficiency", "efficiency", ".4f", ">"),
            ("found with no hit wrong or missing", "perfect", ".4f", ""),
            ("ghosts", "ghost_rate", ".4f", "<"),
            ("clones", "clone_rate", ".4f", "<"),
            ("median momentum error above 1 GeV/c", "momentum_error", ".4f", "<"),
        ):
            baseline, ours = (metrics[finder][key] for finder in ("classical", "network"))
            yield Row(
                name, listed([baseline], spec), listed([ours], spec), results.verdict(key, ours, side), ""
            )
        if fixed := metrics.get("fixed"):
            yield Row(
                "in integers: edge AUC, efficiency",
                "",
                listed([fixed["edges"]["auc"], fixed["network"]["efficiency"]], ".4f"),
                "",
                "",
            )

    def plots(self, material: Material) -> Iterator[Plot]:
        for event, hits in material.displayed_events:
            caption = "Each colour is one fitted track, with its momentum and the sign of its charge."
            figure = track_display(hits, tracks_of(material.model, hits))
            yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
        yield from edge_displays(material)
        caption = (
            "A particle is found if one track holds 80% of its hits and is 80% pure. Bars span one sigma."
        )
        figure = tracks.efficiency_plot(material.results.metrics)
        yield Plot("Tracks", "efficiency", "Efficiency and momentum resolution", caption, figure)
        yield from score_plots(material)

    def note(self, results: Results) -> str:
        return (
            "The thesis finds no whole tracks. The baseline follows single hits from the target, "
            "with no network. A particle to find has a mean pz of 0.5 GeV/c or more, and hits in 24 layers."
        )


def track_display(hits: pd.DataFrame, found: Found) -> Figure:
    """Draw one event from above and from the side. A tube measures no y, so the side has only the fits."""
    figure, (top, side) = panels(2, columns=1, height=3.3)
    for first, last in LAYER.z.reshape(-1, LAYERS_PER_STATION)[:, [0, -1]]:
        for one in (top, side):
            one.axvspan(first, last, color="#eeeeee", label="station")
    loose = hits[found.track_id < 0]
    top.plot(loose.z, loose.x, "x", color="#777777", markersize=4, label="hit on no track")
    for track in found.tracks.itertuples():
        own, colour = hits[found.track_id == track.track_id], COLOURS[track.track_id % len(COLOURS)]
        path = trajectory(track, own.z.max())
        label = (
            "momentum not measured"
            if np.isnan(track.p)
            else f"{np.copysign(track.p, track.q_over_p):+.1f} GeV/c"
        )
        top.plot(own.z, own.x, ".", color=colour, markersize=5)
        top.plot(path.z, path.x, color=colour, linewidth=0.8)
        side.plot(path.z, path.y, color=colour, label=label)
    top.set(title="from above: tubes and fitted tracks", xlabel="z (cm)", ylabel="x (cm)")
    side.set(title="from the side: fitted tracks", xlabel="z (cm)", ylabel="y (cm)", xlim=top.get_xlim())
    legend_above(figure)
    return figure
