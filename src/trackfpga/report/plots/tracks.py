"""How good tracklets and whole tracks are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trackfpga.report.plots.canvas import legend_above, panels, segment_name

TRACKLET_BARS = {
    "purity": "purity",
    "coverage": "coverage",
    "fully_found": "fully\nfound",
    "ghost_rate": "ghosts",
}
FINDERS = {"network": "network seeds", "classical": "classical baseline"}


def tracklet_plot(segments: Mapping[str, Any], method: str) -> Figure:
    figure, axes = panels(len(segments))
    methods = {
        "tracklets": f"this run ({method})",
        "components": "components, where purity equals efficiency",
    }
    for one, (number, own) in zip(axes, segments.items(), strict=True):
        shown = {key: label for key, label in methods.items() if key in own}
        for shift, (key, label) in zip((-0.2, 0.2) if len(shown) > 1 else (0,), shown.items(), strict=True):
            values = np.array([own[key][name] for name in TRACKLET_BARS], float)
            one.bar_label(
                one.bar(np.arange(len(values)) + shift, values, 0.4, label=label), fmt="%.2f", fontsize=8
            )
        one.set_xticks(range(len(TRACKLET_BARS)), list(TRACKLET_BARS.values()))
        one.set(title=segment_name(number), ylabel="share", ylim=(0, 1.08))
    legend_above(figure)
    return figure


def efficiency_plot(metrics: Mapping[str, Any]) -> Figure:
    figure, (momentum, angle, resolution) = panels(3)
    for (finder, label), marker, shift in zip(FINDERS.items(), "os", (0, 0.08), strict=True):
        for one, table, column in ((momentum, "by_momentum", "pz"), (angle, "by_angle", "angle")):
            rows = pd.DataFrame(
                metrics[finder][table],
                columns=[column, "efficiency", "low", "high", "momentum_error"],
                dtype=float,
            )
            errors = np.abs([rows.efficiency - rows.low, rows.high - rows.efficiency])
            one.errorbar(rows[column] + shift, rows.efficiency, errors, fmt=marker, markersize=4, label=label)
            if one is momentum:
                resolution.plot(rows.pz + shift, 100 * rows.momentum_error, marker, markersize=4)
    momentum.set(xlabel="true pz (GeV/c)", ylabel="efficiency (share of particles)")
    angle.set(xlabel="angle to the beam, from above (degrees)", ylabel="efficiency (share of particles)")
    resolution.set(xlabel="true pz (GeV/c)", ylabel="median error of pz (%)", ylim=(0, None))
    legend_above(figure)
    return figure
