"""Route shipped cores on an ECP5, and compare their order with that of Yosys's delay for UltraScale+.

Each takes some minutes. Of a model with several cores, the largest is routed.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from tabulate import tabulate

from trackfpga import RunFolder, estimate, load_model
from trackfpga.core.files import read_json, write_json
from trackfpga.hardware.yosys import map_core
from trackfpga.report.quantities import cycles
from trackfpga.workflow import Firmware

PART = "LFE5U-85F-8BG756C"
MODELS = ("panda-thesis", "trackml-gnn", "velo-triplet")


def measured(name: str, out: Path) -> dict[str, Any]:
    settings = {"hardware.part": PART, "hardware.lanes": 1, "hardware.deep_pipeline": True}
    model = load_model(name).with_settings(settings)
    luts = dict(zip(model.segments, (core["lut"] for core in estimate(model)["cores"]), strict=True))
    largest = max(luts, key=luts.__getitem__)
    model = replace(model, segments={largest: model.segments[largest]})
    with RunFolder(out) as folder:
        firmware = Firmware.on_simulated_events(folder, model)
        routed = read_json(firmware.synth_with("nextpnr") / "synth.json")
        project = firmware.project("rtl")
        core = routed["cores"][0]["top"].removesuffix("_core")
        mapped = folder.stage(
            "ultrascale",
            lambda stage: write_json(stage / "mapped.json", map_core(project, core, "xcup", dsp=False)),
            settings={},
            inputs=[project],
        )
    return routed | {"yosys_ns": read_json(mapped / "mapped.json")["delay_ns"]}


def column(own: dict[str, Any]) -> dict[str, str]:
    """Return the cells by their row's name and source."""
    wires = own["cores"][0]["critical_path"]["routing_ns"] / own["delay_ns"]
    return {
        "clock (MHz)|place-and-route": f"{own['fmax_mhz']:.1f}",
        "critical path (ns)|place-and-route": f"{own['delay_ns']:.2f}",
        "of it in wires|place-and-route": f"{wires:.0%}",
        "LUT|place-and-route": f"{own['lut']:,}",
        "FF|place-and-route": f"{own['ff']:,}",
        "block RAM (36 kbit)|place-and-route": f"{own['bram']:g}",
        "latency|rtl-simulation": cycles(own["latency_cycles"], own["delay_ns"]),
        "initiation interval|rtl-simulation": cycles(own["interval_cycles"], own["delay_ns"]),
        "results of the netlist, all equal|rtl-simulation": f"{own['netlist']['compared']:,}",
        "critical path for UltraScale+ (ns)|yosys": f"{own['yosys_ns']:.2f}",
    }


def order(found: dict[str, dict[str, Any]], delay: str) -> str:
    return ", ".join(f"`{name}`" for name in sorted(found, key=lambda name: found[name][delay]))


@click.command(help=__doc__)
@click.option("--out", type=Path, default="runs/routed", show_default=True)
def main(out: Path) -> None:
    found = {name: measured(name, out / name) for name in MODELS}
    columns = [column(own) for own in found.values()]
    rows = [[key.split("|")[0], *(own[key] for own in columns), key.split("|")[1]] for key in columns[0]]
    click.echo(f"{PART}, one lane, nextpnr {next(iter(found.values()))['tool_version']}.\n")
    click.echo(tabulate(rows, ["", *found, "source"], "github", disable_numparse=True))
    routed, by_yosys = (order(found, key) for key in ("delay_ns", "yosys_ns"))
    click.echo(f"\nFastest first, they route as {routed}. Yosys's delay orders them as {by_yosys}.")


if __name__ == "__main__":
    main()
