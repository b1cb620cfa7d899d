"""Time `panda-fts` beside release 0.1, from Parquet file to CSV, in CPU seconds on one worker.

Each timing is a whole `trackfpga track` command, in a process of its own. A rate leaves out the time of a
three-event file, which is the start-up. The release is taken from this checkout's git history.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import pandas as pd
from tabulate import tabulate
from timing import Usage, unpack_release, whole_command

RATE, LONGER, ROUNDS = 20, 10, 3
FRAMED = ["event_id", "hit_id", "x", "y", "z", "layer_id", "iso"]
MUON_EVENTS, MUON_BEAM = 2000, 8.9


def write_inputs(sample: Path, folder: Path) -> tuple[dict[str, tuple[int, int]], float]:
    """Return each file's events and hits, and the sample's beam momentum."""
    from geant4 import beam_momentum, read_passages, read_stream

    from trackfpga import simulate_hits
    from trackfpga.config import Conditions, Simulation

    framed = read_passages(sample, Conditions())[FRAMED]
    events = framed.event_id.max() + 1
    stream = read_stream(sample, Conditions(), RATE)[["tube_id", "time", "tot"]]
    period = stream.time.max() + 1000
    tables = {
        "three": (3, framed[framed.event_id.isin(framed.event_id.unique()[:3])]),
        "collisions": (events, framed),
        "muons": (MUON_EVENTS, simulate_hits(Simulation(events=MUON_EVENTS), 31)[FRAMED]),
        "stream": (events, stream),
        "long": (
            LONGER * events,
            pd.concat(stream.assign(time=stream.time + n * period) for n in range(LONGER)),
        ),
    }
    for name, (_, table) in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return {name: (count, len(table)) for name, (count, table) in tables.items()}, beam_momentum(sample)


@click.command(help=__doc__)
@click.argument("sample", type=click.Path(exists=True, path_type=Path))
def main(sample: Path) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # In another process, since a child's peak memory starts at that of its parent.
        with ProcessPoolExecutor(1) as other:
            sizes, beam = other.submit(write_inputs, sample, folder).result()
        release = unpack_release(folder)

        def run(name: str, finder: str) -> Usage:
            tables = (
                folder / f"{name}.parquet",
                "-o",
                folder / "tracks.csv",
                "--parameters",
                folder / "fits.csv",
            )
            command = "track", "--model", "panda-fts", "--workers", 1, *tables
            if finder == "release":
                return whole_command(*command, source=release)
            momentum = f"conditions.beam_momentum={MUON_BEAM if name == 'muons' else beam}"
            return whole_command(*command, "--set", momentum, "--set", f"tracks.finder={finder}")

        finders = "release", "network", "classical"
        # The first run on a machine compiles, so the least of a few counts.
        start = {finder: min(run("three", finder).cpu for _ in range(3)) for finder in finders}
        cases = [(name, finder) for name in ("collisions", "muons") for finder in finders]
        cases += [("stream", "network"), ("stream", "classical"), ("long", "network")]
        # A machine's speed drifts, so all cases take turns, and each one's median counts.
        rounds = [{case: run(*case) for case in cases} for _ in range(ROUNDS)]
        taken = {
            case: sorted((own[case] for own in rounds), key=lambda own: own.cpu)[ROUNDS // 2]
            for case in cases
        }
        long = taken["long", "network"]

    def rates(name: str, unit: int) -> list[float]:
        own = [name if (name, finder) in taken else "collisions" for finder in finders]
        return [
            sizes[one][unit] / (taken[one, finder].cpu - start[finder])
            for one, finder in zip(own, finders, strict=True)
        ]

    rows = {
        "framed collisions a CPU second": rates("collisions", 0),
        "framed events of six muons a CPU second": rates("muons", 0),
        f"hits a CPU second at {RATE} MHz; the release's are framed": rates("stream", 1),
        "CPU seconds for three events": list(start.values()),
    }
    table = [
        [name, *(f"{value:,.{0 if value > 100 else 1}f}" for value in values), f"{values[1] / values[0]:.2f}"]
        for name, values in rows.items()
    ]
    headers = ["", "release 0.1", "now", "now, classical", "now, over the release"]
    click.echo(tabulate(table, headers, tablefmt="github", disable_numparse=True))
    cores = RATE * 1e6 / rates("stream", 0)[1]
    short = taken["stream", "network"]
    click.echo(
        f"\n{LONGER} times the stream takes {long.cpu / short.cpu:.1f} times the time, and "
        f"{long.memory / short.memory:.2f} times the {short.memory:.0f} MB of memory. "
        f"Keeping up with {RATE} MHz would take {round(cores, -3):,.0f} such cores."
    )


if __name__ == "__main__":
    main()
