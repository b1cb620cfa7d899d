"""Map a MODEL with constant weights, and with weights of the TYPE that load at run time."""

import tempfile
from pathlib import Path

import click
from tabulate import tabulate

from trackfpga import load_model
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.yosys import map_flat
from trackfpga.report.quantities import cycles


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("weights", metavar="TYPE")
def main(name: str, weights: str) -> None:
    designs = {
        "constants": (None, False),
        f"`{weights}` registers": (weights, False),
        "the same, with `hardware.dsp`": (weights, True),
    }
    rows = []
    for label, (own, dsp) in designs.items():
        interface = {"registers": True, "weights": own}
        model = load_model(name).with_settings({"hardware.interface": interface, "hardware.dsp": dsp})
        core, *_ = cores_of(model).values()
        with tempfile.TemporaryDirectory() as folder:
            core.write_rtl(model, Path(folder), None)
            mapped = map_flat(Path(folder), core.name, core.hardware.device.family, dsp=dsp)
        figures = [mapped[key] for key in ("lut", "ff", "dsp", "delay_ns")]
        rows.append([label, *figures, cycles(core.estimate(None)["latency_cycles"], core.hardware.clock_ns)])
    headers = ["Weights", "LUT", "FF", "DSP", "Critical path, ns", "Latency"]
    click.echo(tabulate(rows, headers, "github", intfmt=",", floatfmt=".2f"))
    click.echo("\nThe latency is from `model`, and the rest from `yosys`.")


if __name__ == "__main__":
    main()
