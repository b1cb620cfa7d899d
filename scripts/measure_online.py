"""Print the online tracker's figures on a Geant4 sample, played as a stream.

`quality` runs the Verilog, and says what each stage keeps. `rates` runs the fixed-point model.
"""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
from geant4 import beam_momentum, read_stream
from tabulate import tabulate

from trackfpga import load_model
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.online.candidates import survey
from trackfpga.methods.online.method import runner
from trackfpga.methods.online.metrics import kept_by_stage
from trackfpga.methods.online.report import FIGURES, STAGES
from trackfpga.methods.online.tracking import Tracked, tracked
from trackfpga.nn.model import Model

CHOOSERS = {
    "network": {},
    "cuts": {"online.chooser": "cuts"},
    "looser cuts": {"online.chooser": "cuts", "online.least_count": -2},
}
RATES = 2, 10, 20, 30, 40
SAFE_AFTER_NS, WATCHED_NS, REPLAYS = 1000, 4000, 20


def run(model: Model, stream: pd.DataFrame, backend: str = "fixed") -> Tracked:
    return tracked(stream, model, setup_of(model.design.conditions), runner(backend))


def percentile(found: Tracked) -> str:
    return f"{np.quantile(found.latencies, 0.99, method='higher'):.0f}"


def table(rows: Sequence, headers: Sequence[str]) -> str:
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)


def quality(model: Model, path: Path) -> str:
    columns, stages = {}, {}
    for rate in (20, 2):
        stream = read_stream(path, model.design.conditions, rate)
        for chooser, settings in CHOOSERS.items():
            backend = "rtl" if chooser == "network" else "fixed"
            found = run(model.with_settings(settings), stream, backend)
            matches = match_tracks(stream, *found.tables(stream))
            figures = figures_of(matches)
            values = [format(figures[key], spec) for _, key, spec, _ in FIGURES]
            source = "rtl-simulation" if backend == "rtl" else backend
            columns[f"{rate} MHz, {chooser}"] = [*values, percentile(found), source]
        kept = kept_by_stage(stream, survey(stream, setup_of(model.design.conditions), model.design), matches)
        chosen = columns[f"{rate} MHz, network"][0]
        stages[f"{rate} MHz"] = [*(f"{kept[name] / kept['long']:.3f}" for name in STAGES), chosen]
    names = [*(name for name, *_ in FIGURES), "latency, 99th percentile, cycles", "source"]
    steps = [*STAGES.values(), "and chosen by the network"]
    return (
        f"{stream.collision_id.max() + 1:,} collisions of {path.name}, "
        f"with {kept['long']:,} long particles.\n\n"
        f"{table(list(zip(names, *columns.values(), strict=True)), ['', *columns])}\n\n"
        f"{table(list(zip(steps, *stages.values(), strict=True)), ['Long particles with', *stages])}"
    )


def rates(model: Model, path: Path) -> str:
    rows = []
    for rate in RATES:
        stream = read_stream(path, model.design.conditions, rate)
        found = run(model, stream)
        figures, counters = figures_of(match_tracks(stream, *found.tables(stream))), found.answer.counters
        shares = [f"{figures[key]:.3f}" for key in ("measured", "ghost_rate", "clone_rate")]
        drops = [f"{counters[key]:,}" for key in ("hits", "late_hits", "dropped_seeds", "dropped_candidates")]
        rows.append([rate, *shares, percentile(found), *drops])
    headers = ["MHz", "measured", "ghosts", "clones", "latency", "hits", "late hits", "dropped seeds"]
    after = after_the_largest(model, read_stream(path, model.design.conditions, 20))
    return f"{table(rows, [*headers, 'dropped candidates'])}\n\n{after}"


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
