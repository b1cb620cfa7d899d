"""Scans, and the Pareto front of a study."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from trackfpga.report.plots.canvas import FAINT, legend_above, panels
from trackfpga.report.studies import HARDWARE, QUALITY

UNITS = {
    "truth_min_pt": "GeV/c",
    "truth_min_pz": "GeV/c",
    "min_momentum": "GeV/c",
    "max_slope": "dx/dz",
    "clock_ns": "ns",
}


def scan_plot(scan: dict[str, Any]) -> Figure:
    """Draw each figure that the scan moves along its first key, with a line for each value of the others."""
    points = pd.DataFrame([point for point in scan["points"] if not point["error"]])
    first, *others = scan["keys"][:1] if scan["together"] else scan["keys"]
    measured = [name for name in QUALITY | HARDWARE if name in points and points[name].notna().any()]
    moved = [name for name in measured if points[name].nunique() > 1] or measured[:3]
    numeric = pd.api.types.is_numeric_dtype(points[first]) and points[first].notna().all()
    along = points[first] if numeric else points[first].map(_text)
    lines = points.apply(lambda row: ", ".join(f"{key} = {_text(row[key])}" for key in others), axis=1)
    unit = UNITS.get(first.split(".")[-1])
    figure, axes = panels(len(moved), height=2.9)
    for one, name in zip(axes, moved, strict=True):
        for label, own in points.groupby(lines, sort=False):
            rows = own.sort_values(first).index if numeric else own.index
            one.plot(along[rows], points[name][rows].astype(float), "o-", markersize=4, label=label or None)
        one.set(xlabel=first + (f" ({unit})" if unit else ""), ylabel=(QUALITY | HARDWARE)[name])
        if name in HARDWARE:
            one.set_title(f"source: {points.source.iloc[0]}", fontsize=9)
            one.set_ylim(bottom=0)
        if not numeric:
            one.tick_params("x", labelrotation=45, labelsize=8)
        elif along.min() > 0 and along.max() > 100 * along.min():
            one.set_xscale("log")
    legend_above(figure)
    return figure


def front_plot(trials: list[dict[str, Any]]) -> Figure:
    """Draw AUC against area, or against the trial's number for a model without firmware."""
    rows = pd.DataFrame(trials).query("state == 'complete'")
    along = "lut" if rows.lut.notna().all() else "trial"
    front = rows[rows.on_front].sort_values(along)
    figure, (axes,) = panels(1, height=3.8)
    axes.plot(rows[along], rows.auc, "o", color=FAINT, label="complete trial")
    axes.plot(
        front[along], front.auc, "o-", drawstyle="steps-post", label="Pareto front, with the trial's number"
    )
    for row in front.itertuples():
        axes.annotate(
            str(row.trial), (getattr(row, along), row.auc), (0, 6), textcoords="offset points", ha="center"
        )
    axes.set(
        xlabel="LUTs, all cores (source: model)" if along == "lut" else "trial",
        ylabel="edge AUC, validation events",
    )
    legend_above(figure)
    return figure


def _text(value: Any) -> str:
    """A pair of dollar signs would start matplotlib's mathematics."""
    return ("null" if value is None or value != value else str(value)).replace("$", r"\$")
