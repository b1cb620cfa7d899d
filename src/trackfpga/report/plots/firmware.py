"""Where the firmware's area and cycles go."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from trackfpga.report.plots.canvas import COLOURS, legend_above, panels
from trackfpga.report.tables import part_of


def area_plot(synth: dict[str, Any]) -> Figure:
    cores = synth["cores"]
    figure, axes = panels(2, height=1.5 + 0.45 * len(cores))
    for one, resource, unit in zip(axes, ("lut", "ff"), ("LUTs", "flip-flops"), strict=True):
        left = np.zeros(len(cores))
        for block in sorted(cores[0]["blocks"]):
            sizes = np.array([core["blocks"].get(block, {}).get(resource, 0) for core in cores])
            label = block.replace("_lane", " lanes").replace("_", " ")
            bars = one.barh([core["top"] for core in cores], sizes, left=left, label=label)
            left += sizes
        if available := getattr(part_of(synth), resource):
            one.bar_label(bars, [f"{total / available:.1%}" for total in left], padding=3)
        one.set(xlabel=f"{unit} (source: {synth['evidence'][resource]})", xlim=(0, 1.15 * left.max()))
        one.invert_yaxis()
    legend_above(figure)
    return figure


def timing_plot(core: dict[str, Any]) -> Figure:
    """Draw when each of the first graphs or events is on each stream. The last stream is the output."""
    figure, (axes,) = panels(1, height=2.9)
    key = next(key for key in core if key.startswith("timed_"))
    item = key.removeprefix("timed_").removesuffix("s")
    timeline = core[key]["timeline"]
    streams = [name.removesuffix("_first") for name in timeline if name.endswith("_first")]
    start = timeline[f"{streams[0]}_first"][0]
    rows = len(streams)
    for row, stream in enumerate(streams):
        for place, (first, last) in enumerate(
            zip(timeline[f"{stream}_first"], timeline[f"{stream}_last"], strict=True)
        ):
            axes.barh(
                row, last - first + 1, 0.6, first - start, color=COLOURS[place], label=f"{item} {place + 1}"
            )
    latency = timeline[f"{streams[-1]}_last"][0] - start
    arrow = {"arrowstyle": "<->", "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", (0.5, rows - 0.35), (latency + 0.5, rows - 0.35), arrowprops=arrow)
    axes.text(latency / 2, rows - 0.4, f"{item} 1 takes {latency} cycles", ha="center", va="bottom")
    axes.set_yticks(range(rows), [f"{name} in" for name in streams[:-1]] + [f"{streams[-1]} out"])
    axes.set(xlabel=f"clock cycle (source: {core['evidence']['latency_cycles']})", ylim=(rows - 0.1, -0.5))
    legend_above(figure)
    return figure
