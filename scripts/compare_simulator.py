"""Compare the fast simulator with reference events: print a table of docs/simulator.md, and plot.

REFERENCE is a PandaRoot run of the muon gun, or a Geant4 sample of collisions in Parquet.
"""

from pathlib import Path

import click
from distributions import compare, of_collisions, of_the_gun, plot_comparison
from geant4 import TUBE_EFFICIENCY, beam_momentum, read_passages

from trackfpga.config import Conditions, Simulation
from trackfpga.core.files import atomic_file
from trackfpga.detectors.panda.simulator import simulate_hits
from trackfpga.detectors.reading import read_hits

SAMPLES = 20


@click.command(help=__doc__)
@click.argument("reference", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), required=True, help="The plot's file.")
@click.option("--events", type=click.IntRange(min=1), default=7000, show_default=True, help="To simulate.")
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
def main(reference: Path, output: Path, events: int, seed: int) -> None:
    if reference.suffix == ".parquet":
        conditions = Conditions(beam_momentum=beam_momentum(reference))
        reference_hits = read_passages(reference, conditions).query(f"event_id < {events // SAMPLES}")
        settings = Simulation(
            events=events, collisions=1, inefficiency=1 - TUBE_EFFICIENCY, one_hit_per_tube=True
        )
        distributions = of_collisions
    else:
        conditions = Conditions()
        reference_hits = read_hits(reference)
        settings = Simulation(events=events)
        distributions = of_the_gun
    if "particle_id" not in reference_hits:
        raise click.UsageError(f"{reference} has no truth. Put the run's _sim.root beside it.")

    simulated = simulate_hits(settings, seed, conditions)
    table = compare(simulated, reference_hits, distributions).rename_axis("quantity")
    click.echo(table.to_markdown(floatfmt=("", ".3g", ".3g", ".3g", ".3g", ".3f", ".3f")))
    with atomic_file(output) as partial:
        plot_comparison(simulated, reference_hits, distributions).savefig(partial, dpi=80)


if __name__ == "__main__":
    main()
