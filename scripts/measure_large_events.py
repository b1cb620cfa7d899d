"""Time whole `track` commands on two events far beyond the training samples, and measure what they find.

TRACKML is an unfiltered event's hits, and LABELS a table of `hit_id, particle_id` for its pixel hits. VELO
is an event with `montecarlo`.
"""

import tempfile
from pathlib import Path

import click
from tabulate import tabulate
from timing import whole_command


@click.command(help=__doc__)
@click.argument("trackml", type=Path)
@click.argument("labels", type=Path)
@click.argument("velo", type=Path)
def main(trackml: Path, labels: Path, velo: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = [
            ("track", "--model", name, path, "-o", Path(folder, "tracks.csv"))
            for name, path in (("trackml-gnn", trackml), ("velo-triplet", velo))
        ]
        costs = [whole_command(*command) for command in commands * 2][2:]  # the first use compiles

    # Only now, as a child's peak memory starts at that of its parent.
    import pandas as pd

    from trackfpga import evaluate, load_model, read_hits

    gnn, every, rows = load_model("trackml-gnn"), read_hits(trackml), []
    pixels = every.merge(pd.read_csv(labels))
    particles = pd.read_csv(trackml.with_name(trackml.name.replace("hits", "particles")))
    samples = ((gnn, every, pixels), (load_model("velo-triplet"), *[read_hits(velo)] * 2))
    for (model, hits, labelled), cost in zip(samples, costs, strict=True):
        figures, edges = evaluate(model, labelled)["torch"], len(model.graphs(hits)[0].edges)
        quality = figures["edges"]["auc"], figures["tracks"]["efficiency"], figures["tracks"]["ghost_rate"]
        rows.append([model.design.name, len(hits), edges, cost.seconds, cost.memory, *quality])
    headers = "model", "hits", "edges or triplets", "seconds", "peak MB", "AUC", "efficiency", "ghosts"
    click.echo(tabulate(rows, headers, "github", ("", "", "", ".1f", ".0f", ".3f", ".3f", ".3f"), intfmt=","))
    fast = (particles.px**2 + particles.py**2 > 4).mean()
    click.echo(
        f"\nOf the TrackML event's particles, {fast:.1%} are above the 2 GeV/c that the model was made for."
    )


if __name__ == "__main__":
    main()
