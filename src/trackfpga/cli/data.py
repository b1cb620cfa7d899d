"""Commands that work on data files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from trackfpga.cli import options


def with_model(function: Callable[..., None]) -> click.Command:
    backends = click.Choice(["torch", "fixed", "hls", "rtl"])
    for decorator in [
        click.option(
            "--dask", metavar="local|ADDRESS", help="Run on a new local Dask cluster, or on a scheduler's."
        ),
        click.option(
            "--workers", type=click.IntRange(1, 4096), help="Chunks at once [default: one a processor]."
        ),
        options.output,
        options.inputs,
        options.overrides,
        click.option("--backend", type=backends, default="torch", show_default=True),
        click.option("--model", required=True, help=options.MODEL_HELP),
    ]:
        function = decorator(function)
    return click.command()(function)


@with_model
def predict(**arguments: Any) -> None:
    """Score the edges between hits."""
    from trackfpga.applying import predict_files

    _apply(predict_files, **arguments)


@with_model
@click.option("--parameters", type=options.FILE, help="A second table, with a row for each fitted track.")
def track(**arguments: Any) -> None:
    """Put hits on tracks or tracklets."""
    from trackfpga.applying import track_files

    _apply(track_files, **arguments)


def _apply(
    job: Callable,
    model: str,
    overrides: Sequence[str],
    workers: int | None,
    dask: str | None,
    **arguments: Any,
) -> None:
    from trackfpga.applying import executor
    from trackfpga.config import parse_overrides
    from trackfpga.model import load_model

    loaded = load_model(model).with_settings(parse_overrides(overrides))
    with executor(workers, dask) as pool:
        job(loaded, workers=pool, **arguments)


@click.command()
@click.option("--detector", type=click.Choice(["panda-fts"]), default="panda-fts", show_default=True)
@click.option("--events", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a key, such as simulation.noise=0.1.",
)
@click.option("-o", "--output", "prefix", required=True, type=options.FILE, metavar="PREFIX")
def simulate(detector: str, events: int, seed: int, overrides: Sequence[str], prefix: Path) -> None:
    """Simulate events, into PREFIX_sim.root and PREFIX_digi.root."""
    from trackfpga.config import Simulation, override, parse_overrides
    from trackfpga.simulate import simulate_to_root

    changes = {key.removeprefix("simulation."): value for key, value in parse_overrides(overrides).items()}
    for path in simulate_to_root(override(Simulation(events=events), changes), seed, prefix):
        click.echo(path)


@click.command()
@options.inputs
@options.output
def ingest(inputs: Sequence[Path], output: Path) -> None:
    """Write the hit table; truth is joined where a _sim.root lies beside the _digi.root."""
    from trackfpga.ingest import iter_hits, refuse_overwriting, table_writer

    refuse_overwriting(inputs, [output])
    with table_writer(output) as write:
        for hits in iter_hits(inputs):
            write(hits)


@click.command()
@click.argument("path")
def info(path: str) -> None:
    """Print one JSON object on a data file, a model or a run folder."""
    from trackfpga.describing import describe
    from trackfpga.files import to_json

    click.echo(to_json(describe(path)))


COMMANDS = [predict, track, simulate, ingest, info]
