"""Compare the online tracker's Verilog with its fixed-point model, in every bit and cycle.

The stream is long. It has output stalls, resets, a change of all conditions, wraps of the time, and a flash
in every tube.
"""

import click
import numpy as np
import pandas as pd

from trackfpga import load_model
from trackfpga.config import Simulation
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.simulator.events import simulate_chunks
from trackfpga.detectors.panda.simulator.stream import overlay
from trackfpga.methods.online.layout import TICK_BITS, TIME_BITS
from trackfpga.methods.online.rtl.bench import require_equal
from trackfpga.methods.online.rtl.project import simulator
from trackfpga.methods.online.rtl.vectors import RATE, stressed
from trackfpga.methods.online.running import LOSSES, run_model


@click.command(help=__doc__)
@click.option("--collisions", default=10_000, show_default=True, help="How many are simulated.")
@click.option("--repeats", default=10, show_default=True, help="How often each is played, at random times.")
def main(collisions: int, repeats: int) -> None:
    model = load_model("panda-online").with_settings({"conditions.beam_momentum": 15})
    setup, settings = setup_of(model.design.conditions), Simulation(events=collisions, collisions=1)
    events = list(simulate_chunks(settings, 5, model.design.conditions))
    chunks = overlay(events * repeats, RATE, settings.noise_rate, setup, np.random.default_rng(5))
    traffic = stressed(pd.concat(chunk[["tube_id", "time"]] for chunk in chunks), model, setup)
    expected = run_model(traffic)
    compared = require_equal(simulator()(traffic), expected)
    wraps = np.ptp(np.array([0, traffic.cycles]) + traffic.epoch >> TIME_BITS - TICK_BITS)
    flags = (
        f"{name.replace('_', ' ')} {(expected.tracks[:, -1] >> n & 1).sum():,}"
        for n, name in enumerate(LOSSES)
    )
    click.echo(
        f"{collisions * repeats:,} collisions at {RATE} MHz ({collisions:,} simulated, "
        f"each played {repeats} times among other neighbours), "
        f"with {len(traffic.offers.cycle):,} hits in {traffic.cycles:,} cycles, "
        f"{len(traffic.stalls):,} stalls, {len(traffic.resets)} resets and {wraps} wraps of the time: "
        f"no bit or cycle differs in {compared:,} tracks or in the counters (rtl-simulation). "
        f"Tracks that flag a loss: {', '.join(flags)}."
    )


if __name__ == "__main__":
    main()
