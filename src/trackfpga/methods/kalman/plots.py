"""Plots of fitted tracks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from trackfpga.config import Conditions
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.geometry import LAYER, LAYERS_PER_STATION
from trackfpga.methods.fitted.matching import PULLED
from trackfpga.methods.fitted.metrics import relative_error, width
from trackfpga.methods.kalman.finder import Found, trajectory
from trackfpga.report.plots.canvas import COLOURS, FAINT, legend_above, panels

FINDERS = {"network": "network seeds", "classical": "classical baseline"}
LABELS = {"q_over_p": "q/p", "tx": "dx/dz", "ty": "dy/dz"}
PULL_BINS = np.linspace(-5, 5, 41)
MICROMETRES = 1e4


def efficiency_plot(metrics: Mapping[str, Any]) -> Figure:
    figure, (momentum, angle, resolution) = panels(3)
    for (finder, label), marker, shift in zip(FINDERS.items(), "os", (0, 0.08), strict=True):
        style: dict[str, Any] = {"fmt": marker, "markersize": 4, "label": label}
        for one, table, column in ((momentum, "by_momentum", "pz"), (angle, "by_angle", "angle")):
            columns = [column, "efficiency", "low", "high", "resolution", "resolution_error"]
            rows = pd.DataFrame(metrics[finder][table], columns=columns, dtype=float)
            errors = np.abs([rows.efficiency - rows.low, rows.high - rows.efficiency])
            one.errorbar(rows[column] + shift, rows.efficiency, errors, **style)
            if one is momentum:
                resolution.errorbar(
                    rows.pz + shift, 100 * rows.resolution, 100 * rows.resolution_error, **style
                )
    momentum.set(xlabel="true pz (GeV/c)", ylabel="efficiency (share of particles)")
    angle.set(xlabel="angle to the beam, from above (degrees)", ylabel="efficiency (share of particles)")
    resolution.set(xlabel="true pz (GeV/c)", ylabel="momentum resolution (%)", ylim=(0, None))
    legend_above(figure)
    return figure


def pull_plot(tracks: pd.DataFrame) -> Figure:
    """Draw the pulls of the parameters whose truth is known, and the error of q/p itself."""
    names = [name for name in PULLED if tracks[f"pull_{name}"].notna().any()]
    figure, (first, *axes) = panels(1 + len(names), columns=4)
    errors = 100 * relative_error(tracks)
    reach = np.nan_to_num(abs(errors.median()) + 5 * width(errors)) or 1.0
    _histogram(first, errors, np.linspace(-reach, reach, 41), "error of q/p (%)", "tracks")
    for one, name in zip(axes, names, strict=True):
        _pulls(one, tracks[f"pull_{name}"].dropna(), f"pull of {LABELS[name]}", "tracks")
    legend_above(figure)
    return figure


def residual_plot(hits: pd.DataFrame, found: Found) -> Figure:
    figure, (sizes, pulls, layers, chi2) = panels(4, columns=2)
    on_track = found.track_id >= 0
    residual, error = (pd.Series(MICROMETRES * column) for column in found.residuals[on_track].T)
    _histogram(sizes, residual, np.linspace(-600, 600, 49), "residual (µm)", "hits")
    _pulls(pulls, residual / error, "pull of the residual", "hits")
    by_layer = residual.groupby(hits.layer_id.to_numpy()[on_track]).agg(["mean", "sem"])
    layers.axhline(0, color=FAINT)
    layers.errorbar(by_layer.index, by_layer["mean"], by_layer["sem"], fmt="o", markersize=3)
    layers.set(xlabel="layer", ylabel="mean residual (µm)")
    _histogram(chi2, found.tracks.chi2 / found.tracks.ndf, np.linspace(0, 4, 41), "chi2 / ndf", "tracks")
    legend_above(figure)
    return figure


def _histogram(axes: Axes, values: pd.Series, bins: np.ndarray, label: str, counted: str) -> None:
    """The outermost bins hold what lies beyond them."""
    axes.stairs(np.histogram(values.dropna().clip(bins[0], bins[-1]), bins)[0], bins, fill=True)
    title = f"median {values.median():.2f}, width {width(values):.2f}" if len(values) else "none"
    axes.set(xlabel=label, ylabel=counted)
    axes.set_title(title, fontsize=10)


def _pulls(axes: Axes, pulls: pd.Series, label: str, counted: str) -> None:
    _histogram(axes, pulls, PULL_BINS, label, counted)
    expected = len(pulls) * np.diff(norm.cdf(PULL_BINS))
    axes.plot((PULL_BINS[:-1] + PULL_BINS[1:]) / 2, expected, color=COLOURS[1], label="unit Gaussian")


def track_display(hits: pd.DataFrame, found: Found, planes: np.recarray | None = None) -> Figure:
    """Draw one event from above and from the side. A tube measures no y, so the side has only the fits."""
    planes = setup_of(Conditions()).planes if planes is None else planes
    figure, (top, side) = panels(2, columns=1, height=3.3)
    for first, last in LAYER.z.reshape(-1, LAYERS_PER_STATION)[:, [0, -1]]:
        for one in (top, side):
            one.axvspan(first, last, color="#eeeeee", label="station")
    loose = hits[found.track_id < 0]
    top.plot(loose.z, loose.x, "x", color="#777777", markersize=4, label="hit on no track")
    for track in found.tracks.itertuples():
        own, colour = hits[found.track_id == track.track_id], COLOURS[track.track_id % len(COLOURS)]
        path = trajectory(track, own.z.max(), planes)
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
