"""Train configs/acts.yaml on two geometries of ACTS, and measure it on other events.

The baseline has the same graphs and no network: it takes every edge, those of the least kinks first.
It needs the extra `acts`.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from acts_samples import write_sample
from tabulate import tabulate

import trackfpga
from trackfpga.methods.interaction.edges import tracks_of
from trackfpga.methods.majority import majority_figures
from trackfpga.methods.tables import for_every_hit
from trackfpga.report.quantities import number, share, with_error

CONFIG = Path(__file__).parents[1] / "configs/acts.yaml"
SAMPLES = {"generic": (1000, 25, 5), "telescope": (100, 200, 50)}
"""The particles of an event, and the events to train and to measure on."""


def figures(model: trackfpga.Model, hits: pd.DataFrame) -> dict[str, str]:
    graphs = model.graphs(hits)[0]
    by_kinks = 1 - 0.01 * graphs.edges[:, 2:4].sum(axis=1)
    on_tracks = {
        "network, 8 bits": trackfpga.track(model, hits, "fixed"),
        "no network": for_every_hit(hits[["event_id", "hit_id"]], tracks_of(model, graphs, by_kinks)),
    }
    found = {name: majority_figures(hits, own.track_id.to_numpy()) for name, own in on_tracks.items()}
    rows = {
        "hits an event": number(round(len(hits) / hits.event_id.nunique())),
        "layers learned": number(len(model.design.acts.geometry.layers)),
        "field learned, T": number(model.design.acts.geometry.field),
        "graph purity": share(graphs.labels.mean(), len(graphs.labels)),
    }
    for label, key, of in (("efficiency", "efficiency", "particles"), ("ghost rate", "ghost_rate", "tracks")):
        rows |= {f"{label}, {name}": share(own[key], own[of]) for name, own in found.items()}
    on_tracks, fits = trackfpga.fit_tracks(model, hits)
    truth = hits.merge(on_tracks).groupby(["event_id", "track_id"]).pt.median().rename("true").reset_index()
    if "pt" in fits:
        errors = fits.merge(truth).eval("100 * abs(pt / true - 1)").dropna()
        low, middle, high = errors.quantile(0.68 + np.array([-1, 0, 1]) * np.sqrt(0.68 * 0.32 / len(errors)))
        rows["pT error that 68% of tracks are within, %"] = with_error(middle, (high - low) / 2)
    return rows


@click.command(help=__doc__)
@click.option("--out", type=Path, default="runs/acts")
def main(out: Path) -> None:
    columns = {}
    for kind, (particles, trained_on, measured_on) in SAMPLES.items():
        write_sample(kind, out / f"{kind}-train", trained_on, particles, seed=11)
        write_sample(kind, out / f"{kind}-test", measured_on, particles, seed=1200)
        config = trackfpga.load_config(CONFIG, [f"data.train={out / f'{kind}-train'}"])
        with trackfpga.RunFolder(out / kind) as folder:
            model = trackfpga.load_model(trackfpga.Run(config, folder).model)
        columns[kind] = figures(model, trackfpga.read_hits(out / f"{kind}-test"))
    table = pd.DataFrame(columns, list(columns["generic"])).fillna("")
    click.echo(tabulate(table, list(columns), tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()
