"""Draw the README's picture: the tracks that the fixed-point models find in a VELO and a TrackML event."""

from pathlib import Path

import click

from trackfpga import load_model, read_hits, track
from trackfpga.report.plots.displays import hit_display


@click.command(help=__doc__)
@click.argument("velo", type=Path)
@click.argument("trackml", type=Path)
@click.option("-o", "--output", type=Path, default="docs/events.png", show_default=True)
def main(velo: Path, trackml: Path, output: Path) -> None:
    pixels, views, tracks = read_hits(trackml), [], []
    events = {
        "velo-triplet": read_hits(velo),
        "trackml-gnn": pixels.query("event_id == event_id.max() and pt > 2"),
    }
    for side, (name, hits) in enumerate(events.items()):
        model = load_model(name)
        views.append(model.detector.views(hits)[side])
        tracks.append(track(model, hits, "fixed").track_id.to_numpy())
    figure = hit_display(views, tracks)
    for axes, title in zip(figure.axes, ("LHCb VELO", "TrackML pixels, above 2 GeV/c"), strict=True):
        axes.set_title(title)
    figure.savefig(output, dpi=85)


if __name__ == "__main__":
    main()
