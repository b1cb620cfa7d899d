"""Print the online tracker's figures on a Geant4 sample, played as a stream.

`quality` runs the Verilog, and says what each stage keeps. `rates` runs the fixed-point model.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from geant4 import beam_momentum, read_stream

from trackfpga import load_model
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.fitted.report import QUANTITIES, fit_quantity
from trackfpga.methods.online.candidates import survey
from trackfpga.methods.online.layout import CYCLE_NS
from trackfpga.methods.online.method import runner
from trackfpga.methods.online.metrics import kept_by_stage
from trackfpga.methods.online.report import FIGURES, STAGES
from trackfpga.methods.online.tracking import Tracked, tracked
from trackfpga.nn.model import Model
from trackfpga.report.quantities import cycles, share

CHOOSERS = {
    "network": {},
    "cuts": {"online.chooser": "cuts"},
    "looser cuts": {"online.chooser": "cuts", "online.least_count": -2},
}
RATES = 2, 10, 20, 30, 40
COUNTERS = "hits", "late_hits", "dropped_seeds", "dropped_candidates"
SAFE_AFTER_NS, WATCHED_NS, REPLAYS = 1000, 4000, 20


def run(model: Model, stream: pd.DataFrame, backend: str = "fixed") -> Tracked:
    return tracked(stream, model, setup_of(model.design.conditions), runner(backend))


def column(stream: pd.DataFrame, found: Tracked) -> dict[str, str]:
    figures = figures_of(match_tracks(stream, *found.tables(stream)))
    latency = np.quantile(found.latencies, 0.99, method="higher")
    cells = {QUANTITIES[key].name: fit_quantity(figures, key) for key in FIGURES}
    return cells | {"latency, 99th percentile": cycles(latency, CYCLE_NS)}


def table(heading: str, columns: dict[str, dict[str, str]]) -> str:
    return pd.DataFrame(columns).rename_axis(heading).to_markdown(disable_numparse=True)


def quality(model: Model, path: Path) -> str:
    tables, stages = [], {}
    for rate in (20, 2):
        stream, columns = read_stream(path, model.design.conditions, rate), {}
        for chooser, settings in CHOOSERS.items():
            backend = "rtl" if chooser == "network" else "fixed"
            found = run(model.with_settings(settings), stream, backend)
            columns[chooser] = column(stream, found) | {"source": backend.replace("rtl", "rtl-simulation")}
        tables.append(table(f"at {rate} MHz", columns))
        matches = match_tracks(stream, *found.tables(stream))
        kept = kept_by_stage(stream, survey(stream, setup_of(model.design.conditions), model.design), matches)
        steps = {name: share(kept[key] / kept["long"], kept["long"]) for key, name in STAGES.items()}
        chosen = columns["network"][QUANTITIES["measured"].name]
        stages[f"{rate} MHz"] = steps | {"and chosen by the network": chosen}
    sample = (
        f"{stream.collision_id.max() + 1:,} collisions of {path.name}, with {kept['long']:,} long particles."
    )
    return "\n\n".join([sample, *tables, table("long particles with", stages)])


def rates(model: Model, path: Path) -> str:
    columns = {}
    for rate in RATES:
        stream = read_stream(path, model.design.conditions, rate)
        found = run(model, stream)
        counts = {key.replace("_", " "): f"{found.answer.counters[key]:,}" for key in COUNTERS}
        columns[f"{rate} MHz"] = column(stream, found) | counts
    after = after_the_largest(model, read_stream(path, model.design.conditions, 20))
    return f"{table('rate', columns)}\n\n{after}"


def after_the_largest(model: Model, stream: pd.DataFrame) -> str:
    """Put the largest event in at other times, and compare the tracks that follow with and without it."""
    collision = stream.collision_id[stream.collision_id >= 0].mode()[0]
    largest, rest = stream[stream.collision_id == collision], stream[stream.collision_id != collision]
    starts = np.linspace(*rest.time.quantile([0.05, 0.95]), REPLAYS).round()
    copies = [
        largest.assign(time=largest.time + start - round(largest.t0.iloc[0]), hit_id=-1) for start in starts
    ]
    harmed = pd.concat([rest, *copies]).sort_values("time", kind="stable")

    def watched(hits: pd.DataFrame) -> set[tuple]:
        fits = run(model, hits).fits
        since = fits.t0.to_numpy()[:, None] - starts
        return set(
            fits[((since >= SAFE_AFTER_NS) & (since < WATCHED_NS)).any(axis=1)].itertuples(index=False)
        )

    without, after = watched(rest), watched(harmed)
    return (
        f"The largest event has {len(largest):,} hits. Put in at {REPLAYS} times of the 20 MHz stream, "
        f"it changes {len(without - after)} of the {len(without):,} tracks that come 1 to 4 µs later."
    )


@click.command(help=__doc__)
@click.argument("figure", type=click.Choice(["quality", "rates"]))
@click.argument("sample", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", "name", default="panda-online", show_default=True)
def main(figure: str, sample: Path, name: str) -> None:
    model = load_model(name).with_settings({"conditions.beam_momentum": beam_momentum(sample)})
    click.echo({"quality": quality, "rates": rates}[figure](model, sample))


if __name__ == "__main__":
    main()
