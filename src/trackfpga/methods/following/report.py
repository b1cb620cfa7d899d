"""The section of the report for tracks in whole TrackML events."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from trackfpga.core.uncertainties import share_error
from trackfpga.methods.following.metrics import FAST_PT
from trackfpga.methods.method import SHARES
from trackfpga.methods.sections import auc_rows, score_plots, track_displays, track_row
from trackfpga.report.material import Material, Plot, Results, Row, row
from trackfpga.report.plots.canvas import panels
from trackfpga.report.quantities import number, share
from trackfpga.report.section import BACKENDS_NOTE, ReportSection

AXES = {"pt": "pT (GeV/c)", "eta": "eta"}
NAMES = {
    "fast_efficiency": f"efficiency above {FAST_PT} GeV/c",
    "efficiency": "efficiency at any pT",
    "fake_rate": "fake rate",
    "clone_rate": "clone rate",
}


def quality(tracks: Mapping[str, float]) -> dict[str, str]:
    """Return the figures of `pixel_figures` as text, by their names."""
    return {name: share(tracks[key], tracks[SHARES[key]]) for key, name in NAMES.items()}


class FollowingSection(ReportSection):
    def rows(self, results: Results) -> Iterator[Row]:
        (graph,) = results.graphs["segments"].values()
        yield row("candidates an event", number(graph["edges"] / results.graphs["events"], ",.0f"), "search")
        yield from auc_rows(results, "candidate")
        for key, name in NAMES.items():
            yield track_row(results, name, key, ">" if "efficiency" in key else "<")

    def plots(self, material: Material) -> Iterator[Plot]:
        profiles = material.results.metrics[material.backend]["profiles"]
        if any(profiles["pt"]["particles"]):
            caption = "The share of the particles with three pixel hits that are found."
            yield Plot("Tracks", "efficiency", "Efficiency", caption, _efficiency_plot(profiles))
        yield from track_displays(material)
        yield from score_plots(material, "candidate")

    def note(self, results: Results) -> str:
        return (
            f"{BACKENDS_NOTE} Only pixel hits count, and only particles and tracks with three of them. "
            "A track finds a particle if they share over half of each one's hits. "
            "In a fake, no particle has over half."
        )


def _efficiency_plot(profiles: Mapping[str, Any]) -> Figure:
    figure, axes = panels(len(AXES))
    for one, (name, label) in zip(axes, AXES.items(), strict=True):
        bins, particles, found = (np.array(profiles[name][key]) for key in ("bins", "particles", "found"))
        filled = particles > 0
        middles = np.sqrt(bins[:-1] * bins[1:]) if name == "pt" else (bins[:-1] + bins[1:]) / 2
        shares = found[filled] / particles[filled]
        errors = list(map(share_error, shares, particles[filled]))
        one.errorbar(middles[filled], shares, errors, fmt="o", markersize=4)
        one.set_ylim(top=1.01)
        one.set(xlabel=label, ylabel="efficiency", xscale="log" if name == "pt" else "linear")
    return figure
