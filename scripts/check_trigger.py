"""Stream many events through the trigger's Verilog, and compare every bit with the fixed-point model.

The events go back to back, with random stalls and resets in mid-stream. Among them are empty, full and
overfull ones. They then go once more with no stalls, which gives the cycles.
"""

import click
import numpy as np
import pandas as pd
from tabulate import tabulate

from trackfpga import load_model, simulate_hits
from trackfpga.config import Simulation
from trackfpga.methods.trigger.graphs import read_out
from trackfpga.methods.trigger.rtl import project as trigger
from trackfpga.methods.trigger.rtl.project import READOUT, crowded_event
from trackfpga.report.quantities import cycles


@click.command(help=__doc__)
@click.option("--model", default="panda-trigger", show_default=True)
@click.option("--events", default=10_000, show_default=True)
def main(model: str, events: int) -> None:
    loaded, rng = load_model(model), np.random.default_rng(0)
    frames, numbers = loaded.design.trigger.frames, np.arange(events)
    plain = read_out(simulate_hits(Simulation(events=events), seed=41), frames)[READOUT]
    odd = numbers[::25]
    crowded = [crowded_event(frames, event, rng.choice([0, frames.slots, 12, 40]), 50, rng) for event in odd]
    mixed = pd.concat([plain[~plain.event_id.isin(odd)], *crowded])
    bench = trigger.simulator(loaded)
    compared = trigger.run_events(bench, loaded, mixed, numbers).compared
    timed = trigger.run_events(bench, loaded, plain, numbers, stall_percent=0).cycles
    latency = timed.labels_last - timed.hits_first
    times = {
        "initiation interval": timed.labels_last.diff().mean(),
        "mean latency": latency.mean(),
        "worst latency": latency.max(),
    }
    rows = [[name, cycles(count, loaded.design.hardware.clock_ns)] for name, count in times.items()]
    click.echo(f"{events:,} events with {compared:,} kept hits: no bit differs.\n")
    click.echo(tabulate(rows, ["with no stalls", "rtl-simulation, at an assumed clock"], "github"))


if __name__ == "__main__":
    main()
