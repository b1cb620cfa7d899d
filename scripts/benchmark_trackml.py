"""Run `trackml-full` beside ACTS's seeding, CKF and ambiguity resolution, on the same simulated events.

Both get their hits in memory and use one thread. It needs the extra `acts`.
"""

import time

import click
import numpy as np
import pandas as pd
from acts_chain import MIN_PT, acts_tracks
from tabulate import tabulate

from trackfpga import Config, Model, load_model, track
from trackfpga.methods.following.metrics import pixel_figures
from trackfpga.methods.following.report import quality


def our_tracks(model: Model, event: pd.DataFrame) -> tuple[np.ndarray, float]:
    hits = event[["event_id", "hit_id", *model.detector.columns]]
    started = time.process_time()
    return track(model, hits).track_id.to_numpy(), time.process_time() - started


@click.command(help=__doc__)
@click.option("--events", default=6, show_default=True)
@click.option("--pileup", default=200.0, show_default=True)
@click.option("--seed", default=99, show_default=True, help="The model was trained with 1.")
def main(events: int, pileup: float, seed: int) -> None:
    model = load_model("trackml-full")
    hits = model.detector.simulate(Config(simulation={"events": events, "pileup": pileup}, seed=seed))
    finders = {
        f"ACTS, from {MIN_PT} GeV/c": acts_tracks,
        "trackml-full": lambda event: our_tracks(model, event),
    }
    our_tracks(model, hits.head(100))  # compiles
    results = [[finder(event) for finder in finders.values()] for _, event in hits.groupby("event_id")]
    columns = {}
    baseline = np.mean([own[0][1] for own in results])
    for name, own in zip(finders, zip(*results, strict=True), strict=True):
        track_ids, seconds = zip(*own, strict=True)
        figures = pixel_figures(model.detector.labelled(hits), np.concatenate(track_ids))["tracks"]
        columns[name] = quality(figures) | {
            "CPU s an event": f"{np.mean(seconds):.2f}",
            "speed over ACTS": f"{baseline / np.mean(seconds):.1f}",
        }
    click.echo(f"{events} simulated events of {len(hits) / events:,.0f} hits, at a pile-up of {pileup:g}.\n")
    click.echo(tabulate(pd.DataFrame(columns), "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
