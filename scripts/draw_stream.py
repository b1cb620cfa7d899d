"""Draw the README's picture: a stretch of PANDA's stream, and the tracks that the chip finds in it."""

from pathlib import Path

import click
import pandas as pd
from matplotlib.axes import Axes

from trackfpga import fit_tracks, load_model, simulate_stream
from trackfpga.config import Simulation
from trackfpga.detectors.panda import geometry
from trackfpga.report.plots.canvas import COLOURS, FAINT, panels

RATE, LAST_HIT_NS, DIPOLE_CM = 20, 170, (373, 570)


def stretch(first: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return some successive tracks, and all hits of their time."""
    model = load_model("panda-online").with_settings({"conditions.beam_momentum": 15})
    stream = simulate_stream(Simulation(events=200, collisions=1, rate=RATE), 1, model.design.conditions)
    on_tracks, tracks = fit_tracks(model, stream[["hit_id", "tube_id", "time"]])
    tracks = tracks.sort_values("t0").iloc[first : first + len(COLOURS)]
    hits = stream[["hit_id", "tube_id", "time"]].merge(on_tracks).merge(geometry.tubes())
    hits = hits[hits.time.between(tracks.t0.min(), tracks.t0.max() + LAST_HIT_NS)]
    return hits.assign(time=hits.time - hits.time.min()), tracks


def draw_track(axes: Axes, hits: pd.DataFrame, q_over_p: float, colour: str) -> None:
    path = hits.groupby((hits.layer_id - 1) // 8)[["z", "x"]].mean()
    axes.plot(path.z, path.x, color=colour, linewidth=1)
    axes.plot(hits.z, hits.x, ".", color=colour, markersize=4, label=f"{1 / q_over_p:+.1f}")


@click.command(help=__doc__)
@click.option("-o", "--output", type=Path, default="docs/stream.png", show_default=True)
@click.option("--first", default=20, show_default=True, help="The first track that is drawn.")
def main(output: Path, first: int) -> None:
    hits, tracks = stretch(first)
    figure, (stream, top) = panels(2, height=3.6)
    stream.plot(hits.time, hits.layer_id, ".", color="#555555", markersize=3)
    stream.set(title=f"In: straw hits at {RATE} MHz, with no trigger", xlabel="time (ns)", ylabel="layer")
    top.axvspan(*DIPOLE_CM, color="#f2f2f2")
    top.text(sum(DIPOLE_CM) / 2, 0.02, "dipole", ha="center", transform=top.get_xaxis_transform())
    top.plot(hits.z, hits.x, ".", color=FAINT, markersize=3)
    for colour, track in zip(COLOURS, tracks.itertuples(), strict=True):
        draw_track(top, hits[hits.track_id == track.track_id], track.q_over_p, colour)
    top.set(title="Out: fitted tracks, seen from above", xlabel="z (cm)", ylabel="x (cm)")
    top.legend(title="q p (GeV/c)", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=2)
    figure.savefig(output, dpi=100)


if __name__ == "__main__":
    main()
