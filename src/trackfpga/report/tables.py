"""What single stages print."""

from typing import Any

import pandas as pd
from tabulate import tabulate

from trackfpga.config.parts import RESOURCES, Part, part_named

DSPS_OFF = "turned off"
"""Where Yosys may use no DSP, a count of 0 is no result."""
FIGURE_NAMES = {
    "latency_cycles": "latency (cycles)",
    "interval_cycles": "initiation interval (cycles)",
    "compared": "results compared",
    "mismatches": "results that differ",
    "lut": "LUT",
    "ff": "FF",
    "dsp": "DSP",
    "bram": "block RAM (36 kbit)",
    "delay_ns": "critical path (ns)",
}


def part_of(synth: dict[str, Any]) -> Part:
    return part_named(synth["part"])._replace(**synth.get("totals", {}))


def graphs_table(figures: dict[str, Any]) -> str:
    rows = [{"segment": number, **segment} for number, segment in figures["segments"].items()]
    table = tabulate(rows, "keys", tablefmt="github", floatfmt=".3f", intfmt=",", missingval="n/a")
    return f"{figures['events']:,} events with {figures['hits']:,} hits.\n\n{table}"


def study_table(table: pd.DataFrame) -> str:
    """Leave out the columns that are empty. Long messages are cut."""
    table = table.dropna(axis=1, how="all").rename(columns=lambda name: name.split(".")[-1])

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return "" if pd.isna(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return "" if value is None else str(value)[:70]

    rows = [map(cell, row) for row in table.itertuples(index=False)]
    return tabulate(rows, list(table.columns), tablefmt="github", disable_numparse=True)


def fit_table(fit: dict[str, Any]) -> str:
    synth, part = fit["synth"], part_of(fit["synth"])
    losses = ", ".join(f"{own['auc_loss']:.5f}" for own in fit["segments"].values())
    rows = [
        ["lanes", str(fit["lanes"]), ""],
        ["AUC lost, by segment", losses, "validation events"],
        ["LUT expected", f"{fit['estimated_lut']:,}", "model"],
        *([name, _figure(synth, key, part), synth["evidence"][key]] for key, name in FIGURE_NAMES.items()),
    ]
    return tabulate(rows, [synth["part"], "all cores", "source"], tablefmt="github", disable_numparse=True)


def cores_table(synth: dict[str, Any]) -> str:
    headers, *rows = core_rows(synth)
    title = (
        f"{synth['part']}; "
        f"{_kernel_note(synth['kernel']) if 'kernel' in synth else f'cycles {timed_on(synth)}'}."
    )
    table = tabulate(rows, headers, tablefmt="github", disable_numparse=True)
    return f"{title}{_tool_note(synth)}\n\n{table}"


def timed_on(synth: dict[str, Any]) -> str:
    if "timed_events" in synth:
        return "for a latency at {slots} hits a layer and an interval over {events:,} events".format(
            **synth["timed_events"]
        )
    if "timed_stream" in synth:
        return "from a track's last hit, at the 99th percentile of {tracks:,} tracks at {mhz} MHz".format(
            **synth["timed_stream"]
        )
    if "timed_words" in synth:
        return "for words of {lanes} triplets".format(**synth["timed_words"])
    if "timed_graph" not in synth:
        return "as the tool gives them"
    return "at {nodes} nodes and {edges} edges".format(**synth["timed_graph"])


def _kernel_note(kernel: dict[str, Any]) -> str:
    one = kernel["memory_of_one_layer"]
    taken = f"{one['bram_share']:.1%}" if one["bram_share"] else f"{one['bram']:g} tiles"
    return (
        "layers {} to {} at {hits} hits. One layer alone takes {taken} of the block RAM (source: model).\n"
        "Yosys cannot read HLS, so the other figures need --tool vitis-hls"
    ).format(*kernel["chip_layers"], hits=one["hits"], taken=taken)


def core_rows(synth: dict[str, Any]) -> list[list[str]]:
    """Return the headers, and then a row for each figure."""
    part, designs = part_of(synth), [*synth["cores"], synth]
    rows = [
        [name, *(_figure(design, key, part) for design in designs), synth["evidence"].get(key, "")]
        for key, name in FIGURE_NAMES.items()
    ]
    return [["", *(core["top"] for core in synth["cores"]), "all", "source"], *rows]


def _figure(design: dict[str, Any], key: str, part: Part) -> str:
    if design[key] is None:
        return "n/a"
    if key == "dsp" and not design.get("dsp_allowed", True):
        return DSPS_OFF
    share = part.share(key, design[key]) if key in RESOURCES else None
    return f"{round(design[key], 2):,}" + ("" if share is None else f" ({share:.1%})")


def _tool_note(synth: dict[str, Any]) -> str:
    if "fmax_mhz" in synth:
        return (
            "\nnextpnr {tool_version} routed it at {fmax_mhz:.1f} MHz. "
            "The mapped netlist gave all {netlist[compared]:,} results of the Verilog."
        ).format(**synth)
    if "steps" not in synth:
        return ""
    note = f"\n{synth['tool']} ran {', '.join(synth['steps'])}, for a clock of {synth['clock_ns']:g} ns."
    if synth.get("routed") is False:
        note += " The design is not routed, so its delay is an estimate."
    if synth.get("setup_slack_ns") is not None:
        note += f" The worst setup slack is {synth['setup_slack_ns']:+.3f} ns."
    return note
