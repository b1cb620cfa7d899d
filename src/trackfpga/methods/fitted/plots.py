"""Plots of a stream's tracks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from trackfpga.detectors.panda import geometry
from trackfpga.report.plots.canvas import COLOURS, FAINT, legend_above, panels

SHOWN_TRACKS, LONGEST_STRETCH, LAST_HIT = len(COLOURS) - 1, 3000.0, 170.0
"""A display spans the t0 of so many tracks, within so many ns, and their hits up to so many ns later."""


def stream_display(stream: pd.DataFrame, on_tracks: pd.DataFrame, tracks: pd.DataFrame) -> Figure:
    """Draw a stretch of a stream against time, and from above. The tables are those of `fit_tracks`."""
    tracks = tracks.sort_values("t0").iloc[len(tracks) // 4 :].head(SHOWN_TRACKS)
    start = np.floor(tracks.t0.min() - 20) if len(tracks) else stream.time.min()
    tracks = tracks[tracks.t0 < start + LONGEST_STRETCH]
    end = np.nanmax([tracks.t0.max(), start]) + LAST_HIT
    hits = stream.loc[stream.time.between(start, end), ["hit_id", "tube_id", "time"]].merge(geometry.tubes())
    hits["time"] -= start

    figure, (by_time, top) = panels(2, columns=1, height=3.4)
    views = (by_time, "time", "layer_id"), (top, "z", "x")
    for axes, across, up in views:
        axes.plot(hits[across], hits[up], ".", color=FAINT, markersize=3, label="other hits")
    for colour, track in zip(COLOURS, tracks.itertuples(), strict=False):
        own = hits[hits.hit_id.isin(on_tracks.hit_id[on_tracks.track_id == track.track_id])]
        by_time.axvline(track.t0 - start, color=colour, linewidth=0.8)
        for axes, across, up in views:
            axes.plot(own[across], own[up], ".", color=colour, markersize=5)
    by_time.plot([], [], color=COLOURS[-1], linewidth=0.8, label="a track's t0")
    by_time.set(title="against time", xlabel=f"time after {start:,.0f} ns (ns)", ylabel="layer")
    top.set(title="the same hits from above", xlabel="z (cm)", ylabel="x (cm)")
    legend_above(figure)
    return figure


def rate_plot(curves: Mapping[str, Mapping[int, Mapping[str, Any]]]) -> Figure:
    """`curves` has, for each label, the result of `figures_of` at each rate in MHz."""
    figure, (efficiency, ghosts, time) = panels(3)
    for (label, points), marker in zip(curves.items(), "os^", strict=False):
        rows = pd.DataFrame(points.values(), list(points))
        style: dict[str, Any] = {"fmt": f"{marker}-", "markersize": 4, "linewidth": 1, "label": label}
        for axes, share, count in (
            (efficiency, rows.efficiency, rows.particles),
            (ghosts, rows.ghost_rate, rows.tracks),
        ):
            axes.errorbar(rows.index, share, np.sqrt(share * (1 - share) / count), **style)
        time.errorbar(rows.index, rows.t0_error_ns, **style)
    efficiency.set(xlabel="rate (MHz)", ylabel="efficiency (share of particles)")
    ghosts.set(xlabel="rate (MHz)", ylabel="ghosts (share of tracks)", ylim=(0, None))
    time.set(xlabel="rate (MHz)", ylabel="median error of t0 (ns)", ylim=(0, None))
    legend_above(figure)
    return figure
