"""Measure a whole-track model on a Geant4 sample made into streams, beside the classical finder.

Each of the OTHERS gets one row.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from geant4 import beam_momentum, read_stream

from trackfpga import Model, fit_tracks, load_model
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of

RATES, USUAL_RATE = (2, 10, 20, 30, 40), 20


def row(model: Model, stream: pd.DataFrame) -> dict[str, str]:
    on_tracks, tracks = fit_tracks(model, stream.filter(["hit_id", "tube_id", "time", "tot"]))
    matches = match_tracks(stream, on_tracks, tracks)
    own = figures_of(matches)
    groups = matches.query("found and wanted").groupby("true_t0").collision_id.agg(["size", "nunique"])
    error = np.sqrt(own["efficiency"] * (1 - own["efficiency"]) / own["particles"])
    return {
        "efficiency": f"{own['efficiency']:.4f} ± {error:.4f}",
        "measured": f"{own['measured']:.4f}",
        "ghosts": f"{own['ghost_rate']:.4f}",
        "clones": f"{own['clone_rate']:.4f}",
        "momentum error": f"{own['momentum_error']:.4f}",
        "t0 error (ns)": f"{own['t0_error_ns']:.2f}",
        "width of the t0 pulls": f"{own['t0_pull_width']:.2f}",
        "collisions kept whole": f"{(groups['nunique'][groups['size'] > 1] == 1).mean():.2f}",
    }


@click.command(help=__doc__)
@click.argument("sample", type=click.Path(exists=True, path_type=Path))
@click.argument("others", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--model", "name", default="panda-fts", show_default=True)
def main(sample: Path, others: tuple[Path, ...], name: str) -> None:
    model = load_model(name).with_settings({"conditions.beam_momentum": beam_momentum(sample)})
    classical = model.with_settings({"tracks.finder": "classical"})
    streams = {rate: read_stream(sample, model.design.conditions, rate) for rate in RATES}
    without_tot = streams[USUAL_RATE].drop(columns="tot")
    rows = {f"{rate} MHz": row(model, stream) for rate, stream in streams.items()}
    rows[f"{USUAL_RATE} MHz, no `tot`"] = row(model, without_tot)
    rows |= {f"classical, {rate} MHz": row(classical, streams[rate]) for rate in RATES[::2]}
    rows[f"classical, {USUAL_RATE} MHz, no `tot`"] = row(classical, without_tot)
    for other in others:
        own = model.with_settings({"conditions.beam_momentum": beam_momentum(other)})
        stream = read_stream(other, own.design.conditions, USUAL_RATE)
        rows[f"{beam_momentum(other):g} GeV/c, {USUAL_RATE} MHz"] = row(own, stream)
    click.echo(pd.DataFrame(rows).T.to_markdown(disable_numparse=True))


if __name__ == "__main__":
    main()
