"""Tune a model's whole-track finders on the simulator, with equal effort, and print their best settings.

It starts from the model's own. One key changes at a time, and a change stays if it lowers the cost: particles
missed, ghosts and clones, plus the time for a hit, summed over framed collisions, muons and a stream.
"""

import time
from typing import Any

import click
import pandas as pd

from trackfpga import Model, fit_tracks, load_model, simulate_hits, simulate_stream
from trackfpga.config import Conditions, Simulation
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of

SAMPLES = [
    (15, Simulation(events=1500, collisions=1, inefficiency=0.02, one_hit_per_tube=True)),
    (1.5, Simulation(events=5000, collisions=1, inefficiency=0.02, one_hit_per_tube=True)),
    (8.9, Simulation(events=150, particles=12, noise=0.1, inefficiency=0.05)),
    (15, Simulation(events=1200, collisions=1, inefficiency=0.02, rate=20)),
]
"""Each with its beam momentum."""
COST_OF_A_MICROSECOND = 0.0003
LEAST_GAIN = 0.001
SHARED: dict[str, list[Any]] = {
    "beam": [6, 10, 16],
    "beam_depth": [6.5, 8, 9],
    "min_seed_score": [0, 5, 10],
    "target_spread": [1, 3],
    "hole_cost": [1.5, 2, 3],
    "max_holes": [3, 5, 7],
    "decay_odds": [0.3, 1, 3],
    "min_hit_score": [2.25, 2.75, 3.25],
    "rounds": [2, 3],
}
OWN: dict[str, dict[str, list[Any]]] = {
    "network": {"threshold": [0.3, 0.5, 0.7], "seed_hits": [7, 10, 14], "max_covered": [0.5, 0.8]},
    "classical": {
        "layers": [
            (8, 16, 24, 32, 40, 48),
            (16, 15, 32, 31, 48, 47, 24, 8),
            (16, 15, 8, 7, 32, 31, 24, 23, 48, 47, 40, 39),
            (16, 10, 8, 32, 26, 24, 48, 42, 40),
        ]
    },
}


def cost(model: Model, samples: list[tuple[float, pd.DataFrame]]) -> float:
    total = 0.0
    for momentum, hits in samples:
        started = time.process_time()
        tables = fit_tracks(model.with_settings({"conditions.beam_momentum": momentum}), hits)
        total += COST_OF_A_MICROSECOND * 1e6 * (time.process_time() - started) / len(hits)
        figures = figures_of(match_tracks(hits, *tables))
        total += 1 - figures["efficiency"] + figures["ghost_rate"] + figures["clone_rate"]
    return total


@click.command(help=__doc__)
@click.option("--model", "name", default="panda-fts", show_default=True)
@click.option("--finder", "finders", type=click.Choice(list(OWN)), multiple=True, default=list(OWN))
def main(name: str, finders: tuple[str, ...]) -> None:
    samples = []
    for seed, (momentum, settings) in enumerate(SAMPLES, start=11):
        simulate = simulate_stream if settings.rate else simulate_hits
        samples.append((momentum, simulate(settings, seed, Conditions(beam_momentum=momentum))))
    for finder in finders:
        best = load_model(name).with_settings({"tracks.finder": finder})
        cost(best, [(momentum, hits.head(2000)) for momentum, hits in samples])  # compiles
        lowest = cost(best, samples)
        for key, values in (SHARED | OWN[finder]).items():
            for value in [one for one in values if one != getattr(getattr(best.design.tracks, finder), key)]:
                tried = best.with_settings({f"tracks.{finder}.{key}": value})
                tried_cost = cost(tried, samples)
                click.echo(f"{finder}.{key} = {value}: {tried_cost - lowest:+.4f}", err=True)
                if tried_cost < lowest - LEAST_GAIN:
                    best, lowest = tried, tried_cost
        click.echo(f"{finder}, cost {lowest:.4f}: {getattr(best.design.tracks, finder)}")


if __name__ == "__main__":
    main()
