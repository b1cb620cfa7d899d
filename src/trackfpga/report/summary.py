"""The headline table: a run's figures beside the thesis's, or beside the baseline's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tabulate import tabulate

from trackfpga.config import Config
from trackfpga.synth import PARTS

PHYSICS_NOTE = (
    "Here torch is the float network, and fixed its integer form. "
    "The thesis's physics figures come from other events."
)
HARDWARE_NOTE = "Its hardware figures are HLS estimates at a 2 ns clock, which is faster than ours."
TRACKS_NOTE = (
    "The thesis finds no whole tracks. The baseline follows single hits from the target, with no network. "
    "A particle to find has a mean pz of 0.5 GeV/c or more, and hits in 24 layers."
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
    reference: str
    ours: str
    target: str
    source: str


def summary_table(results: Results) -> str:
    """Return the table in Markdown, under a line that says what it was measured on."""
    headers, *rows = summary_rows(results)
    table = tabulate(rows, headers, tablefmt="github", disable_numparse=True)
    return f"{results.config.name}: {describe_sample(results)}\n\n{table}\n\n{summary_note(results)}"


def describe_sample(results: Results) -> str:
    config, graphs = results.config, results.graphs
    share = f"the test share of the {'training files' if config.data.train else 'simulated events'}"
    origin = ", ".join(path.name for path in config.data.evaluate) or share
    truth = config.finds == "tracklets" and config.filters.use_truth
    filters = "after filters that use the truth" if truth else "unfiltered by truth"
    if config.finds == "chip-tracklets":
        filters += "; tracklets are judged on the hits that the thesis's filters keep"
    return f"{graphs['events']:,} events with {graphs['hits']:,} hits from {origin}, {filters}."


def summary_note(results: Results) -> str:
    if results.config.finds == "tracks":
        return TRACKS_NOTE
    return f"{PHYSICS_NOTE} {HARDWARE_NOTE}" if results.synth else PHYSICS_NOTE


def summary_rows(results: Results) -> list[list[str]]:
    """Return the headers, and then the rows. A column with nothing in it is left out."""
    whole = results.config.finds == "tracks"
    physics = {"tracks": _track_rows, "tracklets": _physics_rows, "chip-tracklets": _trigger_rows}[
        results.config.finds
    ]
    rows = [*physics(results), *_firmware_rows(results)]
    headers = Row("", "classical baseline" if whole else "the thesis", "this run", "target", "source")
    shown = [place for place in range(len(headers)) if any(row[place] for row in rows)]
    return [[row[place] for place in shown] for row in (headers, *rows)]


def _track_rows(results: Results) -> Iterator[Row]:
    metrics, (graph,) = results.metrics, results.graphs["segments"].values()
    yield Row("edges, true edges", "", _listed([graph["edges"], graph["true_edges"]], "d"), "", "")
    auc = [metrics["edges"]["auc"]]
    yield Row("edge AUC", "", _listed(auc, ".4f"), _held(auc, results.config.targets.auc, ">"), "")
    for name, key, spec, side in (
        ("particles to find", "particles", "d", ""),
        ("tracks found", "tracks", "d", ""),
        ("efficiency", "efficiency", ".4f", ">"),
        ("found with no hit wrong or missing", "perfect", ".4f", ""),
        ("ghosts", "ghost_rate", ".4f", "<"),
        ("clones", "clone_rate", ".4f", "<"),
        ("median momentum error above 1 GeV/c", "momentum_error", ".4f", "<"),
    ):
        baseline, ours = ([metrics[finder][key]] for finder in ("classical", "network"))
        held = _held(ours, [getattr(results.config.targets, key, None)], side)
        yield Row(name, _listed(baseline, spec), _listed(ours, spec), held, "")
    if fixed := metrics.get("fixed"):
        yield Row(
            "in integers: edge AUC, efficiency",
            "",
            _listed([fixed["edges"]["auc"], fixed["network"]["efficiency"]], ".4f"),
            "",
            "",
        )


def _trigger_rows(results: Results) -> Iterator[Row]:
    targets, metrics = results.config.targets, results.metrics
    for backend, name in (("torch", "float"), ("fixed", "integer")):
        yield Row(f"edge AUC, {name}", "", _listed([metrics[backend]["edges"]["auc"]], ".4f"), "", backend)
    means = metrics["fixed"]["mean"]["tracklets"]
    for name, key, thesis, side in (
        ("tracklet purity", "purity", "0.855", ">"),
        ("tracklet coverage", "coverage", "0.845", ">"),
        ("fully found, of the tracklets found", "fully_found_of_reconstructed", "0.632", ""),
        ("fully found, of the true tracklets", "fully_found", "", ">"),
        ("ghosts", "ghost_rate", "0.23", "<"),
    ):
        yield Row(
            name,
            thesis,
            _listed([means[key]], ".3f"),
            _held([means[key]], [getattr(targets, key, None)], side),
            "fixed",
        )
    yield Row(
        "events, hits cut by overflow", "", _listed(list(metrics["overflow"].values()), "d"), "", "fixed"
    )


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
            f"edge AUC, {'float' if backend == 'torch' else 'integer'}",
            thesis[0],
            _listed(auc, ".4f"),
            _held(auc, targets.auc, ">" * len(auc)),
            backend,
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
    on_chip = results.config.finds == "chip-tracklets"
    for backend, checked in results.verified.items():
        found = f"{checked['mismatches']} of {checked['compared']:,} {'hits' if on_chip else 'scores'} differ"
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

    if on_chip:
        timed = synth["timed_events"]
        yield row(
            f"latency at {timed['slots']} hits a layer",
            "345 cycles, scores only",
            "latency_cycles",
            "g",
            "cycles",
        )
        spread = "{mean_latency_cycles:g}, {worst_latency_cycles} cycles".format(**timed)
        yield Row(
            f"mean, worst latency of {timed['events']:,} events",
            "",
            spread,
            _held([timed["worst_latency_cycles"]], [targets.latency_cycles], "<"),
            "rtl-simulation",
        )
    else:
        size = "{nodes} nodes, {edges} edges".format(**synth["timed_graph"])
        yield row(f"latency at {size}", "345 cycles", "latency_cycles", "g", "cycles")
    yield row(
        "interval over those events" if on_chip else "interval",
        "247 cycles",
        "interval_cycles",
        "g",
        "cycles",
    )
    part = PARTS[synth["part"]]
    shares = [max(core[name] for core in synth["cores"]) / getattr(part, name) for name in ("lut", "dsp")]
    held = _held(shares, [targets.lut_share, targets.dsp_share], "<<", ".0%")
    yield Row(
        "LUT, DSP" + " of the largest core" * (not on_chip),
        "87%, 34%",
        _listed(shares, ".1%"),
        held,
        synth["evidence"]["lut"],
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
        f"{side}={limit:{spec}}" for _, limit, side in checks
    )
