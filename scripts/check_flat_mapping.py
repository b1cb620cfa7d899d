"""Map each core of a model flat, lanes and all, and compare that with `synth`, which maps each lane once.

The exit status is 1 if the LUTs or the critical path differ by over 10%.
"""

import tempfile
from pathlib import Path

import click
from tabulate import tabulate

from trackfpga import load_model, write_project
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.yosys import map_core, map_flat

TOLERANCE = 0.1
FIGURES = {"lut": "LUT", "delay_ns": "critical path (ns)"}


@click.command(help=__doc__)
@click.option("--model", default="velo-triplet", show_default=True)
def main(model: str) -> None:
    loaded = load_model(model)
    if loaded.design.method == "triplets":  # the search is too large to map flat
        loaded = loaded.with_settings({"hardware.network_alone": True, "hardware.lanes": 2})
    hardware = loaded.design.hardware
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        write_project(loaded, "rtl", folder)
        for core in cores_of(loaded).values():
            design = Path(folder), core.name, hardware.device.family
            split, flat = (mapping(*design, dsp=hardware.dsp) for mapping in (map_core, map_flat))
            for key, name in FIGURES.items():
                rows.append(
                    [model, core.name, name, f"{split[key]:,}", f"{flat[key]:,}", split[key] / flat[key] - 1]
                )
    headers = ["model", "core", "figure (yosys)", "synth", "flat", "difference"]
    click.echo(
        tabulate([[*row[:-1], f"{row[-1]:+.1%}"] for row in rows], headers, "github", disable_numparse=True)
    )
    if any(abs(row[-1]) > TOLERANCE for row in rows):
        raise click.ClickException(f"The two mappings differ by over {TOLERANCE:.0%}.")


if __name__ == "__main__":
    main()
