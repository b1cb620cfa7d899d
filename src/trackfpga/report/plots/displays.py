"""Single events."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from trackfpga.core.graphs import Graphs
from trackfpga.core.lazy import forwarding
from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.report.plots.canvas import (
    COLOURS,
    FAINT,
    FALSE,
    MISSED,
    TRUE,
    legend_above,
    panels,
    segment_name,
)


def edge_display(
    hits: pd.DataFrame, graphs: Mapping[int, Graphs], passed: Mapping[int, np.ndarray]
) -> Figure:
    """Draw one event's graphs. Layers are evenly spaced, or a double layer's edges would not show."""
    figure, axes = panels(len(graphs), height=4.6)
    for one, (number, own) in zip(axes, graphs.items(), strict=True):
        nodes = hits.set_index("hit_id").loc[own.hit_id]
        layers, column = np.unique(nodes.layer_id, return_inverse=True)
        lines = np.column_stack([column, nodes.x])[own.edge_index.T]
        for chosen, colour, width, label in (
            (~own.labels & ~passed[number], FAINT, 0.4, "false, rejected"),
            (own.labels & passed[number], TRUE, 1.6, "true, found"),
            (own.labels & ~passed[number], MISSED, 2.2, "true, missed"),
            (~own.labels & passed[number], FALSE, 2.2, "false, passed"),
        ):
            one.add_collection(
                LineCollection(list(lines[chosen]), colors=colour, linewidths=width, label=label)
            )
        one.plot(column, nodes.x, "k.", markersize=4, label="hit")
        step = 1 + len(layers) // 25
        one.set_xticks(
            range(0, len(layers), step), [f"{z:.0f}" for z in LAYER.z[layers - 1][::step]], fontsize=8
        )
        one.set(title=segment_name(number), xlabel="z of the layer (cm), evenly spaced", ylabel="x (cm)")
    legend_above(figure)
    return figure


def hit_display(views: Sequence[Mapping[str, np.ndarray]], track_ids: Sequence[np.ndarray]) -> Figure:
    """Draw hits in each view, with the track of each. A track's hits are joined along its longer side."""
    figure, axes = panels(len(views), columns=2, height=5)
    for one, view, track_id in zip(axes, views, track_ids, strict=True):
        points = np.column_stack(list(view.values()))
        tracks = [own.to_numpy() for number, own in pd.DataFrame(points).groupby(track_id) if number >= 0]
        lines = [own[own[:, np.ptp(own, axis=0).argmax()].argsort()] for own in tracks]
        one.plot(*points[track_id < 0].T, "x", color="#777777", markersize=3, label="hit on no track")
        one.add_collection(LineCollection(lines, colors=COLOURS[:-1], linewidths=0.7))
        one.plot(*points[track_id >= 0].T, "k.", markersize=1.5, label="hit on a track")
        one.set(**dict(zip(("xlabel", "ylabel"), view, strict=True)))
    legend_above(figure)
    return figure


__getattr__ = forwarding(__name__, {"track_display": "methods.kalman.plots"})
