"""What single stages print."""

from typing import Any, NamedTuple

from tabulate import tabulate

from trackfpga.config import Hardware
from trackfpga.config.parts import RESOURCES, Part, part_named
from trackfpga.report.quantities import cycles

DSPS_OFF = "turned off"
"""Where Yosys may use no DSP, a count of 0 is no result."""
FIGURE_NAMES = {
    "latency_cycles": "latency",
    "interval_cycles": "initiation interval",
    "compared": "results compared",
    "mismatches": "results that differ",
    "lut": "LUTs",
    "ff": "flip-flops",
    "dsp": "DSPs",
    "bram": "block RAMs of 36 kbit",
    "delay_ns": "critical path",
}


class Clock(NamedTuple):
    ns: float
    source: str


def clock_of(synth: dict[str, Any]) -> Clock:
    """Return the period that turns cycles into time. Only a routed design has a measured one."""
    if "fmax_mhz" in synth:
        return Clock(1000 / synth["fmax_mhz"], "place-and-route")
    return Clock(synth.get("clock_ns") or Hardware().clock_ns, "assumed")


def part_of(synth: dict[str, Any]) -> Part:
    return part_named(synth["part"])._replace(**synth.get("totals", {}))


def graphs_table(figures: dict[str, Any]) -> str:
    rows = [{"segment": number, **segment} for number, segment in figures["segments"].items()]
    table = tabulate(rows, "keys", tablefmt="github", floatfmt=".3f", intfmt=",", missingval="n/a")
    return f"{figures['events']:,} events with {figures['hits']:,} hits.\n\n{table}"


def fit_table(fit: dict[str, Any]) -> str:
    synth = fit["synth"]
    rows = [
        ["lanes", str(fit["lanes"]), ""],
        *(
            [f"AUC lost in segment {n}", f"{own['auc_loss']:.5f}", "validation events"]
            for n, own in fit["segments"].items()
        ),
        ["LUTs expected", f"{fit['estimated_lut']:,}", "model"],
        *_figure_rows(synth, [synth]),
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
    if "mean_hits" in synth.get("timed_events", {}):
        return "as the mean of {events:,} test events, with {mean_hits:,} hits an event".format(
            **synth["timed_events"]
        )
    if "timed_events" in synth:
        return "for a latency at {slots} hits a layer and an interval over {events:,} events".format(
            **synth["timed_events"]
        )
    if "timed_stream" in synth:
        return "from a track's last hit, at the 99th percentile of {tracks:,} tracks at {mhz} MHz".format(
            **synth["timed_stream"]
        )
    if timed := synth.get("timed_words"):
        return f"for words of {timed['lanes']} {timed.get('item', 'triplet')}{'s' * (timed['lanes'] > 1)}"
    if "timed_graph" not in synth:
        return "as the tool gives them"
    return "at {nodes} nodes and {edges} edges".format(**synth["timed_graph"])


def _kernel_note(kernel: dict[str, Any]) -> str:
    one = kernel["memory_of_one_layer"]
    taken = f"{one['bram_share']:.1%}" if one["bram_share"] else f"{one['bram']:g} tiles"
    return (
        "layers {} to {} at {hits} hits. One layer alone takes {taken} of the block RAM (source: model).\n"
        "Yosys cannot read HLS, so its logic and delay need --tool vitis-hls"
    ).format(*kernel["chip_layers"], hits=one["hits"], taken=taken)


def core_rows(synth: dict[str, Any]) -> list[list[str]]:
    """Return the headers, and then a row for each figure."""
    cores = synth["cores"]
    several = len(cores) > 1
    headers = ["", *(core["top"] for core in cores), *["all"] * several, "source"]
    return [headers, *_figure_rows(synth, [*cores, synth] if several else [synth])]


def _figure_rows(synth: dict[str, Any], designs: list[dict[str, Any]]) -> list[list[str]]:
    part, clock = part_of(synth), clock_of(synth)
    rows = [["clock period", *[f"{clock.ns:.3g} ns"] * len(designs), clock.source]]
    for key, name in FIGURE_NAMES.items():
        timed = key.endswith("_cycles")
        cells = [cycles(own[key], clock.ns) if timed else shown(own, key, part) for own in designs]
        rows.append([name, *cells, synth["evidence"].get(key, "")])
    return rows


def shown(design: dict[str, Any], key: str, part: Part) -> str:
    """Return a count, with its share of the part, or the delay."""
    if design[key] is None:
        return "n/a"
    if key == "delay_ns":
        return f"{design[key]:.2f} ns"
    if key == "dsp" and not design.get("dsp_allowed", True):
        return DSPS_OFF
    share = part.share(key, design[key]) if key in RESOURCES else None
    return f"{design[key]:,.10g}" + ("" if share is None else f" ({share:.1%})")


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
