"""Tune both whole-track finders on the simulator, with equal effort, and print their best settings.

One key changes at a time, and a change stays if it lowers the cost: particles missed, ghosts and clones,
summed over three samples, plus the time that following takes.
"""

import time
from typing import Any

import click

from trackfpga import load_model, simulate_hits
from trackfpga.config import ClassicalFinder, NetworkFinder, Simulation, override
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.kalman.finder import find_tracks
from trackfpga.methods.kalman.metrics import track_figures
from trackfpga.methods.kalman.seeds import classical_seeds, network_seeds
from trackfpga.methods.kalman.straws import Straws
from trackfpga.methods.method import score_graphs

SAMPLES = [
    (15, Simulation(events=1500, collisions=1, inefficiency=0.02, one_hit_per_tube=True)),
    (1.5, Simulation(events=9000, collisions=1, inefficiency=0.02, one_hit_per_tube=True)),
    (8.9, Simulation(events=200, particles=12, noise=0.1, inefficiency=0.05)),
]
"""Each with its beam momentum."""
COST_OF_A_SECOND = 0.0005
LEAST_GAIN = 0.0005
SHARED: dict[str, list[Any]] = {
    "beam": [12, 24, 48],
    "beam_depth": [6, 7, 8, 10],
    "target_spread": [1, 3, 10],
    "hole_cost": [1.5, 2, 3],
    "max_holes": [3, 5, 7],
    "decay_odds": [0.3, 1, 3],
    "max_chi2": [12, 16, 25],
    "min_hit_score": [2, 2.5, 3],
    "rounds": [1, 2, 3],
}
OWN: dict[type, dict[str, list[Any]]] = {
    NetworkFinder: {"threshold": [0.3, 0.6, 0.8], "seed_hits": [6, 8, 10, 14], "max_covered": [0.6, 0.8]},
    ClassicalFinder: {
        "layers": [
            (16, 15, 32, 31, 48, 47, 24, 8),
            (16, 32, 48),
            (8, 16, 24, 32, 40, 48),
            (48, 47, 32, 31, 16, 15),
            (16, 15, 8, 7, 32, 31, 24, 23, 48, 47, 40, 39),
        ]
    },
}


@click.command(help=__doc__)
@click.option("--model", default="panda-fts", show_default=True)
def main(model: str) -> None:
    samples = []
    for seed, (momentum, settings) in enumerate(SAMPLES, start=11):
        loaded = load_model(model).with_settings({"conditions.beam_momentum": momentum})
        hits = simulate_hits(settings, seed, loaded.design.conditions)
        straws = Straws.of(hits, setup_of(loaded.design.conditions))
        graphs = loaded.graphs(hits)
        samples.append((hits, straws, graphs[0], score_graphs(loaded, graphs)[0].values))

    def cost(settings: Any) -> float:
        total = 0.0
        for hits, straws, graphs, scores in samples:
            started, learned = time.process_time(), isinstance(settings, NetworkFinder)
            seeds = (
                network_seeds(straws, graphs, scores, settings)
                if learned
                else classical_seeds(straws, settings)
            )
            found = find_tracks(straws, seeds, settings)
            total += COST_OF_A_SECOND * (time.process_time() - started)
            figures = track_figures(hits, found)
            total += 1 - figures["efficiency"] + figures["ghost_rate"] + figures["clone_rate"]
        return total

    for finder, own in OWN.items():
        best = finder()
        cost(best)  # compiles
        lowest = cost(best)
        for key, values in (own | SHARED).items():
            for value in [value for value in values if value != getattr(best, key)]:
                tried = override(best, {key: value})
                if (tried_cost := cost(tried)) < lowest - LEAST_GAIN:
                    best, lowest = tried, tried_cost
        click.echo(f"{finder.__name__}, cost {lowest:.4f}: {best}")


if __name__ == "__main__":
    main()
