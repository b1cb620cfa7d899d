"""Time `velo-triplet` from files to tracks: windows beside every combination, and SYCL beside torch.

Start-up and compiling are left out, but for the first row. SYCL's row needs `icpx` on PATH.
"""

import logging
import shutil
import tempfile
from pathlib import Path

import click
from tabulate import tabulate
from timing import seconds_of, whole_command

from trackfpga import load_model, track_files
from trackfpga.detectors.paths import hit_files

EXHAUSTIVE = {"triplets.search.mode": "exhaustive"}
FEW = 5
"""Events for the exhaustive rows, and for their baseline."""


@click.command(help=__doc__)
@click.argument("folder", type=Path)
def main(folder: Path) -> None:
    logging.disable(logging.INFO)
    files, model = hit_files(folder), load_model("velo-triplet")
    ways = [
        ("windows, torch", files, "torch", {}),
        ("windows, fixed", files, "fixed", {}),
        *[("windows, sycl", files, "sycl", {})] * bool(shutil.which("icpx")),
        ("windows, torch", files[:FEW], "torch", {}),
        (
            "exhaustive, the paper's gaps, torch",
            files[:FEW],
            "torch",
            EXHAUSTIVE | {"triplets.search.gaps": [[2, 2]]},
        ),
        ("exhaustive, torch", files[:FEW], "torch", EXHAUSTIVE),
    ]
    with tempfile.TemporaryDirectory() as name:
        output, baselines = Path(name, "tracks.csv"), {}
        track_files(model, files[:1], output)
        seconds = whole_command("track", "--model", "velo-triplet", folder, "-o", output).seconds
        rows = [["the whole command, with start-up", len(files), len(files) / seconds, None]]
        for label, inputs, backend, settings in ways:
            changed = model.with_settings(settings)
            track_files(changed, files[:1], output, backend=backend)
            rate = len(inputs) / seconds_of(track_files, changed, inputs, output, backend=backend)
            rows.append([label, len(inputs), rate, rate / baselines.setdefault(len(inputs), rate)])
    click.echo(
        tabulate(rows, ("", "events", "events a second", "ratio to windows in torch"), "github", ".3g")
    )


if __name__ == "__main__":
    main()
