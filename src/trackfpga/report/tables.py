"""What single stages print."""

from typing import Any

from tabulate import tabulate

from trackfpga.synth import PARTS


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
        [key, *(cell(design, key) for design in designs), source] for key, source in synth["evidence"].items()
    ]
    headers = ["", *(core["top"] for core in synth["cores"]), "all", "source"]
    title = "{part}; cycles at {nodes} nodes and {edges} edges.".format(
        part=synth["part"], **synth["timed_graph"]
    )
    return f"{title}\n\n{tabulate(rows, headers, tablefmt='github', disable_numparse=True)}"
