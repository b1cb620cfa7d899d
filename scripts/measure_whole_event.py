"""Measure what the TrackML models find in an unfiltered event, and time their whole `track` commands.

PREFIX-hits.csv.gz and PREFIX-particles.csv.gz are the challenge's files. PREFIX-pixel-labels.csv.gz has
`hit_id, particle_id` for the pixel hits.
"""

import tempfile
from pathlib import Path

import click
from tabulate import tabulate
from timing import whole_command

MODELS = ("trackml-full", "trackml-gnn")


@click.command(help=__doc__)
@click.argument("prefix")
def main(prefix: str) -> None:
    path = Path(f"{prefix}-hits.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        commands = [("track", "--model", name, path, "-o", Path(folder, "tracks.csv")) for name in MODELS]
        costs = [whole_command(*command) for command in commands * 2][len(MODELS) :]  # the first use compiles

    # Only now, as a child's peak memory starts at that of its parent.
    import numpy as np
    import pandas as pd

    from trackfpga import fit_tracks, load_model, read_hits, track
    from trackfpga.core.uncertainties import median_error
    from trackfpga.methods.following.events import Searched
    from trackfpga.methods.following.metrics import pixel_figures
    from trackfpga.methods.following.report import quality
    from trackfpga.report.quantities import with_error

    full, gnn = map(load_model, MODELS)
    hits = read_hits(path)
    pixels = hits[hits.volume_id < 10]
    particles = pd.read_csv(f"{prefix}-particles.csv.gz").eval("pt = sqrt(px**2 + py**2)")
    truth = pd.read_csv(f"{prefix}-pixel-labels.csv.gz").merge(particles[["particle_id", "pt"]], how="left")
    searched = Searched.of(hits)
    on_tracks, fits = fit_tracks(full, hits)
    found = {
        "trackml-full": on_tracks,
        "on pixel hits alone": track(full, pixels),
        "in fixed point": track(full, hits, "fixed"),
        "with no network": hits[["event_id", "hit_id"]].assign(track_id=searched.tracks(searched.odds, 0)),
        "trackml-gnn": track(gnn, hits),
    }
    columns = {}
    for name, tracks in found.items():
        labelled = full.detector.labelled(pixels.merge(truth).merge(tracks))
        columns[name] = quality(pixel_figures(labelled, np.asarray(labelled.track_id))["tracks"])
    for name, cost in zip(MODELS, costs, strict=True):
        columns[name] |= {"whole command, CPU s": f"{cost.cpu:.1f}", "peak memory, MB": f"{cost.memory:.0f}"}
    owned = on_tracks.query("track_id >= 0").merge(truth).query("pt > 0.9")
    held = owned.value_counts(["track_id", "particle_id", "pt"]).reset_index().drop_duplicates("particle_id")
    matched = held.query("count >= 3").merge(fits, on="track_id", suffixes=("_true", ""))
    errors = 100 * (matched.pt / matched.pt_true - 1).abs()
    central = matched.eta.abs() < 2
    for name, own in (("below", errors[central]), ("beyond", errors[~central])):
        row = f"median pT error above 0.9 GeV/c, {name} an eta of 2"
        columns["trackml-full"][row] = with_error(own.median(), median_error(own), "%")
    table = pd.DataFrame(columns).fillna("")
    click.echo(f"{len(hits):,} hits, of which {len(pixels):,} are in the pixels.\n")
    click.echo(tabulate(table, "keys", "github", disable_numparse=True))


if __name__ == "__main__":
    main()
