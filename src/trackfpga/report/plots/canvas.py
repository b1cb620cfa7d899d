"""What all plots share."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH = 11.0
"""Inches. One width for all figures gives one size of type on the page."""
TRUE, FALSE, MISSED, FAINT = "#0072b2", "#d55e00", "#e6a800", "#b8b8b8"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e6a800", "#56b4e9", "#444444")


def panels(count: int, *, columns: int = 3, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(WIDTH, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.set_prop_cycle(color=COLOURS)
    return figure, axes


def legend_above(figure: Figure) -> None:
    """One legend for all panels, with each label once."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(
            entries.values(),
            list(entries),
            loc="outside upper center",
            ncols=min(len(entries), 5),
            frameon=False,
        )


def segment_name(number: int | str) -> str:
    return f"segment {number}" if int(number) else "whole event"


def save_figure(figure: Figure, stem: Path) -> Path:
    """Write `stem` as PDF and as PNG, and return the latter."""
    figure.savefig(stem.with_suffix(".png"), dpi=130)
    figure.set_layout_engine(None)  # it is laid out now, which takes longer than to draw it
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    return stem.with_suffix(".png")
