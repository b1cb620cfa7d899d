"""Measure a whole-track model on a Geant4 sample made into streams, beside the classical finder.

Each of the OTHERS gets one column.
"""

from pathlib import Path

import click
import pandas as pd
from geant4 import beam_momentum, read_stream

from trackfpga import Model, fit_tracks, load_model
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.fitted.report import QUANTITIES, fit_quantity
from trackfpga.report.quantities import share

RATES, USUAL_RATE = (2, 10, 20, 30, 40), 20
FIGURES = (
    "efficiency",
    "measured",
    "ghost_rate",
    "clone_rate",
    "momentum_error",
    "t0_error_ns",
    "t0_pull_width",
)


def column(model: Model, stream: pd.DataFrame) -> dict[str, str]:
    on_tracks, tracks = fit_tracks(model, stream.filter(["hit_id", "tube_id", "time", "tot"]))
    matches = match_tracks(stream, on_tracks, tracks)
    own = figures_of(matches)
    groups = matches.query("found and wanted").groupby("true_t0").collision_id.agg(["size", "nunique"])
    whole = groups["nunique"][groups["size"] > 1] == 1
    cells = {QUANTITIES[key].name: fit_quantity(own, key) for key in FIGURES}
    return cells | {"collisions kept whole": share(whole.mean(), len(whole))}


def table(heading: str, columns: dict[str, dict[str, str]]) -> str:
    return pd.DataFrame(columns).rename_axis(heading).to_markdown(disable_numparse=True) + "\n"


@click.command(help=__doc__)
@click.argument("sample", type=click.Path(exists=True, path_type=Path))
@click.argument("others", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--model", "name", default="panda-fts", show_default=True)
def main(sample: Path, others: tuple[Path, ...], name: str) -> None:
    model = load_model(name).with_settings({"conditions.beam_momentum": beam_momentum(sample)})
    classical = model.with_settings({"tracks.finder": "classical"})
    streams = {rate: read_stream(sample, model.design.conditions, rate) for rate in RATES}
    without_tot = streams[USUAL_RATE].drop(columns="tot")
    by_rate = {f"{rate} MHz": column(model, stream) for rate, stream in streams.items()}
    click.echo(table("rate", by_rate))
    baseline = {f"{rate} MHz": column(classical, streams[rate]) for rate in RATES[::2]}
    click.echo(table("the classical baseline", baseline))
    cases = {"no `tot`": column(model, without_tot), "no `tot`, classical": column(classical, without_tot)}
    for other in others:
        own = model.with_settings({"conditions.beam_momentum": beam_momentum(other)})
        stream = read_stream(other, own.design.conditions, USUAL_RATE)
        cases[f"beam of {beam_momentum(other):g} GeV/c"] = column(own, stream)
    click.echo(table(f"at {USUAL_RATE} MHz", cases))


if __name__ == "__main__":
    main()
