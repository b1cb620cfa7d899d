"""The headline table: a run's figures beside the thesis's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tabulate import tabulate

from trackfpga.config import Config
from trackfpga.synth import PARTS

THESIS_NOTE = (
    "The thesis's hardware figures are HLS estimates at a 2 ns clock, which is faster than ours, "
    "so its cycles are shorter. Its physics figures come from other events."
)


@dataclass(frozen=True)
class Results:
    """The stages' JSON files, as read."""

    config: Config
    graphs: dict[str, Any]
    metrics: dict[str, Any]
    verified: dict[str, Any] = field(default_factory=dict)
    synth: dict[str, Any] | None = None
    synth_seconds: float | None = None


class Row(NamedTuple):
    figure: str
    thesis: str
    ours: str
    target: str
    source: str


def summary_table(results: Results) -> str:
    """Return the table in Markdown, under a line that says what it was measured on."""
    rows = summary_rows(results)
    shown = [field for field in Row._fields if any(getattr(row, field) for row in rows)]
    headers = Row("", "the thesis", "this run", "target", "source")
    table = tabulate(
        [[getattr(row, field) for field in shown] for row in rows],
        [getattr(headers, field) for field in shown],
        tablefmt="github",
        disable_numparse=True,
    )
    return "\n\n".join([describe_sample(results), table, *([THESIS_NOTE] if results.synth else [])])


def describe_sample(results: Results) -> str:
    config, graphs = results.config, results.graphs
    origin = ", ".join(path.name for path in config.data.evaluate) or "the test share"
    filters = "after filters that use the truth" if config.filters.use_truth else "unfiltered by truth"
    return f"{config.name}: {graphs['events']} events with {graphs['hits']:,} hits from {origin}, {filters}."


def summary_rows(results: Results) -> list[Row]:
    return [*_physics_rows(results), *_firmware_rows(results)]


def _physics_rows(results: Results) -> Iterator[Row]:
    targets, metrics = results.config.targets, results.metrics
    built, fixed = results.graphs["segments"], metrics["fixed"]
    segments = ", ".join(built)
    # The thesis has figures for its own three segments and for the full graph only.
    thesis = {
        ((1, 8), (8, 16), (16, 24)): ("0.989, 0.989, 0.984 (width 32)", "0.855, 0.845, 0.23", "0.632"),
        (): ("0.969", "0.821, 0.860, 0.36", "0.599"),
    }.get(results.config.graphs.segments, ("", "", ""))
    for name in ("nodes", "edges", "true_edges"):
        counts = _listed([segment[name] for segment in built.values()], "d")
        yield Row(f"{name.replace('_', ' ')}, segments {segments}", "", counts, "", "graphs")
    for backend in ("torch", "fixed"):
        auc = [segment["edges"]["auc"] for segment in metrics[backend]["segments"].values()]
        yield Row(
            "edge AUC", thesis[0], _listed(auc, ".4f"), _held(auc, targets.auc, ">" * len(auc)), backend
        )
    means = fixed["mean"]["tracklets"]
    quality = [means["purity"], means["coverage"], means["ghost_rate"]]
    limits = [targets.purity, targets.coverage, targets.ghost_rate]
    yield Row(
        "tracklet purity, coverage, ghosts",
        thesis[1],
        _listed(quality, ".3f"),
        _held(quality, limits, ">><"),
        "fixed",
    )
    yield Row(
        "fully found, of the tracklets found",
        thesis[2],
        _listed([means["fully_found_of_reconstructed"]], ".3f"),
        "",
        "fixed",
    )
    yield Row("fully found, of the true tracklets", "", _listed([means["fully_found"]], ".3f"), "", "fixed")
    lost = [
        sum(segment["beyond_capacity"][name] for segment in fixed["segments"].values())
        for name in ("graphs", "hits", "edges")
    ]
    yield Row("graphs, hits, edges beyond capacity", "5% of graphs", _listed(lost, "d"), "", "fixed")
    gaps = [
        max(
            (abs(segment[name]) for segment in metrics["quantization"].values() if _known(segment[name])),
            default=None,
        )
        for name in ("auc_loss", "score_difference")
    ]
    held = _held(gaps, [targets.auc_loss, targets.score_difference], "<<")
    yield Row("fixed against torch: AUC, mean score", "", _listed(gaps, ".4f"), held, "worst segment")


def _firmware_rows(results: Results) -> Iterator[Row]:
    targets, synth = results.config.targets, results.synth
    for backend, checked in results.verified.items():
        found = f"{checked['mismatches']} of {checked['compared']:,} scores differ"
        yield Row(
            f"fixed against {backend}",
            "not checked",
            found,
            "",
            {"hls": "g++", "rtl": "rtl-simulation"}[backend],
        )
    if not synth:
        return

    def row(figure: str, thesis: str, key: str, spec: str, unit: str) -> Row:
        held = _held([synth[key]], [getattr(targets, key)], "<")
        return Row(
            figure, thesis, f"{_listed([synth[key]], spec)} {unit}", held, synth["evidence"].get(key, "")
        )

    size = "{nodes} nodes, {edges} edges".format(**synth["timed_graph"])
    yield row(f"latency at {size}", "345 cycles", "latency_cycles", "g", "cycles")
    yield row("interval", "247 cycles", "interval_cycles", "g", "cycles")
    part = PARTS[synth["part"]]
    shares = [max(core[name] for core in synth["cores"]) / getattr(part, name) for name in ("lut", "dsp")]
    held = _held(shares, [targets.lut_share, targets.dsp_share], "<<", ".0%")
    yield Row(
        "LUT, DSP of the largest core", "87%, 34%", _listed(shares, ".1%"), held, synth["evidence"]["lut"]
    )
    yield row("longest path", "", "delay_ns", ".2f", "ns")
    minutes = [results.synth_seconds and results.synth_seconds / 60]
    held = _held(minutes, [targets.minutes], "<")
    yield Row(
        "time to get those figures",
        "over 11 hours at 45 nodes",
        f"{_listed(minutes, '.1f')} minutes",
        held,
        "wall clock",
    )


def _known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def _listed(values: Sequence[float | None], spec: str) -> str:
    return ", ".join(format(value, spec) if _known(value) else "n/a" for value in values)


def _held(values: Sequence[Any], limits: Sequence[float | None], directions: str, spec: str = "g") -> str:
    """Say whether each value is on the right side of its limit."""
    checks = [check for check in zip(values, limits, directions, strict=False) if check[1] is not None]
    if not checks:
        return ""
    met = all(
        _known(value) and (value >= limit if side == ">" else value <= limit) for value, limit, side in checks
    )
    return f"{'met' if met else 'MISSED'}: " + ", ".join(
        f"{side}= {limit:{spec}}" for _, limit, side in checks
    )
