"""Measure `panda-fts` beside the classical finder: speed from file to tracks, and quality in busy events.

Each timing is a whole `trackfpga track` command, with its start-up, in a process of its own.
"""

import tempfile
from pathlib import Path

import click
from tabulate import tabulate
from timing import whole_command

from trackfpga import evaluate, load_model, read_hits
from trackfpga.config import Simulation
from trackfpga.detectors.panda.simulator import simulate_to_root
from trackfpga.methods.kalman.method import FINDERS

PARTICLES = (6, 20)


def run_track(digi: Path, finder: str) -> tuple[float, float]:
    arguments = "--model", "panda-fts", "--set", f"tracks.finder={finder}", "--workers", 2
    return whole_command("track", *arguments, digi, "-o", digi.with_name("tracks.csv"))


def simulated(folder: Path, events: int, particles: int = 6) -> Path:
    """In another process, since a child's peak memory starts at that of its parent."""
    prefix = folder / f"{events}-{particles}"
    whole_command(
        "simulate",
        "--events",
        events,
        "--seed",
        31,
        "--set",
        f"simulation.particles={particles}",
        "-o",
        prefix,
    )
    return Path(f"{prefix}_digi.root")


@click.command(help=__doc__)
def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_track(simulated(folder, 10), "network")  # compiles, the first time on a machine
        rows = []
        for events, particles in ((300, 6), (3000, 6)):
            digi = simulated(folder, events, particles)
            (seconds, memory), (baseline, _) = (run_track(digi, finder) for finder in FINDERS)
            rows.append(
                [events, particles, seconds, events / seconds, memory, events / baseline, baseline / seconds]
            )
        headers = [
            "events",
            "muons",
            "seconds",
            "events a second",
            "peak MB",
            "classical, events a second",
            "ratio",
        ]
        click.echo(
            tabulate(rows, headers, tablefmt="github", floatfmt=("", "", ".1f", ".0f", ".0f", ".0f", ".2f"))
        )

        samples = {f"{count} muons": Simulation(events=1000 // count, particles=count) for count in PARTICLES}
        samples["6 muons, 10% noise, 5% lost"] = Simulation(events=150, noise=0.1, inefficiency=0.05)
        model, rows = load_model("panda-fts"), []
        for label, settings in samples.items():
            figures = evaluate(model, read_hits(simulate_to_root(settings, 32, folder / "sample")))
            names = "efficiency", "ghost_rate", "clone_rate"
            rows.append([label, *(figures[finder][name] for finder in FINDERS for name in names)])
        headers = ["event", "efficiency", "ghosts", "clones", "classical: efficiency", "ghosts", "clones"]
        click.echo("\n" + tabulate(rows, headers, tablefmt="github", floatfmt=".4f"))


if __name__ == "__main__":
    main()
