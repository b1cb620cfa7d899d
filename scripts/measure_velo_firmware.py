"""Check, time and map the Verilog of `velo-triplet` on the EVENTS that it was not trained on.

CROWDED is checked and timed too. Then the cost model gives the same for fewer lanes.
"""

import tempfile
from pathlib import Path

import click
from tabulate import tabulate

from trackfpga import estimate, load_config, load_model, read_hits, synthesize, write_project
from trackfpga.detectors.paths import hit_files
from trackfpga.methods.triplets.nearest import Stations
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.rtl.core import SearchCore
from trackfpga.methods.triplets.rtl.timing import simulated_cycles
from trackfpga.report.quantities import cycles, number
from trackfpga.report.tables import core_rows

CONFIG = Path(__file__).parents[1] / "configs/velo-triplet.yaml"
LANES = (1, 2, 4, 6, 12)
SIMULATED = "rtl-simulation"


def table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True)


@click.command(help=__doc__)
@click.argument("events", type=Path)
@click.argument("crowded", type=Path)
def main(events: Path, crowded: Path) -> None:
    first, last = load_config(CONFIG).training.event_ranges[-1]
    settings = {"hardware.simulator": "verilator", "hardware.test_graphs": last + 1 - first}
    model = load_model("velo-triplet").with_settings(settings)
    hits = read_hits(
        [path for path in hit_files(events) if first <= model.detector.event_number(path) <= last]
    )
    with tempfile.TemporaryDirectory() as folder:
        write_project(model, "rtl", folder, hits)
        synth = synthesize(model, folder)
    core = SearchCore(model)
    large = simulated_cycles(core.bench(), core.searched(*Stations.of(Planes.of(read_hits(crowded)))))
    timed, clock = synth["timed_events"], model.design.hardware.clock_ns
    at_large = f"at {large['timed_events']['mean_hits']:,} hits"
    rows = [
        *core_rows(synth)[1:],
        ["latency of the fullest event", cycles(timed["worst_latency_cycles"], clock), SIMULATED],
        [f"latency {at_large}", cycles(large["latency_cycles"], clock), SIMULATED],
        [f"initiation interval {at_large}", cycles(large["interval_cycles"], clock), SIMULATED],
    ]
    click.echo(f"Events {first} to {last} of {events.name}, with {timed['mean_hits']:,} hits on average:\n")
    click.echo(table(rows, ["", synth["part"], "source"]))
    fewer = [estimate(model.with_settings({"hardware.lanes": lanes}), hits) for lanes in LANES]
    rows = [
        [
            str(lanes),
            cycles(own["interval_cycles"], clock),
            cycles(own["latency_cycles"], clock),
            number(own["lut"]),
            "model",
        ]
        for lanes, own in zip(LANES, fewer, strict=True)
    ]
    click.echo("\n" + table(rows, ["`hardware.lanes`", "initiation interval", "latency", "LUT", "source"]))


if __name__ == "__main__":
    main()
