"""Compare the fast simulator with PandaRoot events: print the table of docs/simulator.md, and plot."""

import time
from pathlib import Path

import click

from trackfpga.config import Simulation
from trackfpga.core.errors import InputError
from trackfpga.core.files import whole_file
from trackfpga.detectors.panda.simulator import simulate_hits
from trackfpga.detectors.reading import read_hits
from trackfpga.methods.interaction.simulator_plot import compare, plot_comparison


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The plot's file.")
@click.option("--events", type=click.IntRange(min=1), default=7000, show_default=True, help="To simulate.")
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
def main(reference: Path, output: Path, events: int, seed: int) -> None:
    try:
        reference_hits = read_hits(reference)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    if "particle_id" not in reference_hits:
        raise click.UsageError(f"{reference} has no truth. Put the run's _sim.root beside it.")

    start = time.process_time()
    simulated = simulate_hits(Simulation(events=events), seed)
    rate = events / (time.process_time() - start)
    table = compare(simulated, reference_hits).rename_axis("quantity")
    click.echo(table.to_markdown(floatfmt=("", ".3g", ".3g", ".3g", ".3g", ".3f", ".3f")))
    click.echo(f"\nSimulated {rate:,.0f} events a second of processor time.")
    with whole_file(output) as partial:
        plot_comparison(simulated, reference_hits).savefig(partial, dpi=80)


if __name__ == "__main__":
    main()
