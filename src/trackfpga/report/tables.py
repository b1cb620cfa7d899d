"""What single stages print."""

from typing import Any

from tabulate import tabulate

from trackfpga.synth import PARTS
from trackfpga.synth.figures import FIGURES


def graphs_table(figures: dict[str, Any]) -> str:
    rows = [{"segment": number, **segment} for number, segment in figures["segments"].items()]
    table = tabulate(rows, "keys", tablefmt="github", floatfmt=".3f", intfmt=",", missingval="n/a")
    return f"{figures['events']:,} events with {figures['hits']:,} hits.\n\n{table}"


def cores_table(synth: dict[str, Any]) -> str:
    part, designs = PARTS[synth["part"]], [*synth["cores"], synth]

    def cell(design: dict[str, Any], key: str) -> str:
        if design[key] is None:
            return "n/a"
        return f"{design[key]:,}" + (
            f" ({design[key] / getattr(part, key):.1%})" if key in part._fields else ""
        )

    rows = [
        [key, *(cell(design, key) for design in designs), synth["evidence"].get(key, "")] for key in FIGURES
    ]
    headers = ["", *(core["top"] for core in synth["cores"]), "all", "source"]
    title = "{part}; cycles at {nodes} nodes and {edges} edges.".format(
        part=synth["part"], **synth["timed_graph"]
    )
    return (
        f"{title}{_vendor_note(synth)}\n\n{tabulate(rows, headers, tablefmt='github', disable_numparse=True)}"
    )


def _vendor_note(synth: dict[str, Any]) -> str:
    if "steps" not in synth:
        return ""
    note = f"\n{synth['tool']} ran {', '.join(synth['steps'])}, for a clock of {synth['clock_ns']:g} ns."
    if synth.get("routed") is False:
        note += " The design is not routed, so its delay is an estimate."
    if synth.get("setup_slack_ns") is not None:
        note += f" The worst setup slack is {synth['setup_slack_ns']:+.3f} ns."
    return note
