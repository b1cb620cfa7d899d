"""How good tracklets are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from trackfpga.report.plots.canvas import legend_above, panels, segment_name

TRACKLET_BARS = {
    "purity": "purity",
    "coverage": "coverage",
    "fully_found": "fully\nfound",
    "ghost_rate": "ghosts",
}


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
