"""Compare `velo-triplet` with release 0.1 and with the package `velopix`: CPU time, efficiency and ghosts.

MINBIAS is the folder of the 400 minimum-bias events, and CROWDED one event at the upgrade's occupancy. Ours
are timed once started, from a Parquet file to CSV, on one worker. The release is taken from this checkout's
git history. `velopix` is timed on events that are already in memory, with its default settings. It pins an
old typing-extensions, so install it with `pip install --no-deps velopix==0.9.0`.
"""

import gzip
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from tabulate import tabulate
from timing import unpack_release

from trackfpga import load_model, read_hits, track
from trackfpga.detectors.paths import event_number, hit_files
from trackfpga.detectors.velo.geometry import MODULES
from trackfpga.detectors.velo.overlay import overlaid
from trackfpga.detectors.velo.reader import owners
from trackfpga.methods.majority import velo_figures
from trackfpga.report.quantities import number, share

HELD_OUT = range(350, 400)
PILE = 7
REPEATS = 3
TIMED = f"""
import logging, sys, time
from trackfpga import executor, load_model, track_files
logging.disable(logging.WARNING)
backend, output, *inputs = sys.argv[1:]
model = load_model("velo-triplet")
with executor(1) as workers:
    for place, path in enumerate(inputs):
        times = []
        for _ in range({REPEATS}):
            started = time.process_time()
            track_files(model, path, f"{{output}}/{{place}}.csv", backend=backend, workers=workers)
            times.append(time.process_time() - started)
        print(min(times))
"""
"""It runs in a process of its own, with either source. The least time counts, as the first run compiles."""


def quality(hits: pd.DataFrame, tracks: pd.DataFrame) -> dict[str, float]:
    """Measure `event_id, hit_id, track_id`, in which a hit may be on several tracks."""
    rows = hits.merge(tracks, "left", ["event_id", "hit_id"])
    return velo_figures(rows.event_id.to_numpy(), rows.track_id.fillna(-1).to_numpy(np.int64), owners(rows))


def run_ours(
    inputs: list[Path], backend: str, source: Path | None = None
) -> list[tuple[float, pd.DataFrame]]:
    """Return the CPU seconds and the tracks of each input."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-c", TIMED, backend, output, *map(str, inputs)]
        printed = subprocess.run(
            command, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout
        return [(float(own), pd.read_csv(f"{output}/{n}.csv")) for n, own in enumerate(printed.split())]


def run_velopix(algorithm: Any, files: list[Path]) -> tuple[float, pd.DataFrame]:
    from velopix.DetectorEvent import Event

    seconds, rows = 0.0, []
    for path in files:
        with gzip.open(path) if path.suffix == ".gz" else path.open() as file:
            event = Event(json.load(file))
        started = time.process_time()
        tracks = algorithm.solve(event)
        seconds += time.process_time() - started
        event_id = event_number(path)
        rows += [(event_id, hit.id, n) for n, found in enumerate(tracks) for hit in found.hits]
    return seconds, pd.DataFrame(rows, columns=["event_id", "hit_id", "track_id"]).drop_duplicates()


def quality_rows(figures: dict[str, float], of: str) -> dict[str, str]:
    return {
        f"efficiency{of}": share(figures["efficiency"], figures["particles"]),
        **({} if of else {"efficiency, long": share(figures["long_efficiency"], figures["long_particles"])}),
        f"ghosts{of}": share(figures["ghost_rate"], figures["tracks"]),
        f"clones{of}": share(figures["clone_rate"], figures["tracks"]),
    }


def short_tracks_table(large: pd.DataFrame, held_out: pd.DataFrame) -> str:
    """Show what leaving out the tracks of three modules does, by two kinds of truth."""
    events = held_out.event_id.unique()
    whole_piles = held_out[held_out.event_id.isin(events[: len(events) // PILE * PILE])]
    piled = overlaid(whole_piles, PILE, np.random.default_rng(1)).assign(t=1.0)  # for the rule
    columns = {}
    for name, beyond in (("four modules needed", 1), ("three are enough", None)):
        model = load_model("velo-triplet").with_settings({"triplets.crowded_beyond": beyond})
        columns[name] = quality_rows(quality(large, track(model, large)), ", crowded")
        columns[name] |= quality_rows(quality(piled, track(model, piled)), f", {PILE} events overlaid")
    return tabulate(pd.DataFrame(columns), "keys", "github", disable_numparse=True)


@click.command(help=__doc__)
@click.argument("minbias", type=click.Path(exists=True, path_type=Path))
@click.argument("crowded", type=click.Path(exists=True, path_type=Path))
def main(minbias: Path, crowded: Path) -> None:
    from velopix.ReconstructionAlgorithms import SearchByTripletTrie, TrackFollowing  # no extra brings it

    logging.disable(logging.WARNING)
    usual, large = read_hits(minbias), read_hits(crowded)
    held_out = usual[usual.event_id.isin(HELD_OUT)]
    with tempfile.TemporaryDirectory() as temporary:
        inputs = [Path(temporary, f"{name}.parquet") for name in ("minbias", "crowded")]
        for hits, path in zip((usual, large), inputs, strict=True):
            hits.filter(["event_id", "hit_id", "x", "y", "z", "module", "t"]).to_parquet(path, index=False)
        runs = {
            "release 0.1": run_ours(inputs, "torch", unpack_release(Path(temporary))),
            "now": run_ours(inputs, "torch"),
            "now, fixed point": run_ours(inputs, "fixed"),
        }
    full = held_out.groupby("event_id").module.nunique() == MODULES  # velopix fails on an empty module
    files = [path for path in hit_files(minbias) if full.get(event_number(path), False)]
    for name, algorithm in (("triplets", SearchByTripletTrie()), ("following", TrackFollowing())):
        runs[f"velopix, {name}"] = [run_velopix(algorithm, own) for own in (files, hit_files(crowded))]

    rates = {name: tracks.event_id.nunique() / seconds for name, ((seconds, tracks), _) in runs.items()}
    columns = {}
    for name, ((_, tracks), (seconds, large_tracks)) in runs.items():
        columns[name] = {
            "events a CPU second": number(rates[name], ",.0f" if rates[name] > 10 else ".1f"),
            "speed, over the release's": number(rates[name] / rates["release 0.1"], ".3g"),
            **quality_rows(quality(held_out[held_out.event_id.isin(tracks.event_id)], tracks), ""),
            "CPU time, crowded": number(1000 * seconds, ",.0f", "ms"),
            **quality_rows(quality(large, large_tracks), ", crowded"),
        }
    click.echo(tabulate(pd.DataFrame(columns), "keys", "github", disable_numparse=True))
    click.echo(
        f"\nEfficiency, ghosts and clones are those of events {HELD_OUT[0]}-{HELD_OUT[-1]}. "
        f"Ours are timed on all {usual.event_id.nunique()} events, with reading and writing, "
        f"and velopix without. It fails on an empty module, so all its figures are from {len(files)} of "
        f"those {len(HELD_OUT)} events. "
        f"The crowded event has {len(large):,} hits.\n"
    )
    click.echo(short_tracks_table(large, held_out))


if __name__ == "__main__":
    main()
