"""Commands that work on data files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from trackfpga.cli import options


def with_model(function: Callable[..., None]) -> click.Command:
    model = click.option("--model", required=True, help=options.MODEL_HELP)
    backend = click.option(
        "--backend", type=click.Choice(["torch", "fixed", "hls", "rtl"]), default="torch", show_default=True
    )
    return click.command()(model(backend(options.overrides(options.inputs(options.output(function))))))


@with_model
def predict(**arguments: Any) -> None:
    """Score the edges between hits."""
    from trackfpga import scoring

    _apply(scoring.predict, **arguments)


@with_model
def track(**arguments: Any) -> None:
    """Put hits on tracklets."""
    from trackfpga import scoring

    _apply(scoring.track, **arguments)


def _apply(
    job: Callable, model: str, backend: str, overrides: Sequence[str], inputs: Sequence[Path], output: Path
) -> None:
    from trackfpga.config import parse_overrides
    from trackfpga.ingest import read_hits, write_table
    from trackfpga.model import load_model

    _refuse_overwriting(inputs, output)
    loaded = load_model(model).with_settings(parse_overrides(overrides))
    write_table(job(loaded, read_hits(inputs), backend), output)


def _refuse_overwriting(inputs: Sequence[Path], output: Path) -> None:
    from trackfpga.ingest import input_files

    if output.exists() and any(map(output.samefile, input_files(inputs))):
        raise click.UsageError(f"{output} is an input too, and would be overwritten. Choose another -o.")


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
    from trackfpga.ingest import read_hits, write_table

    _refuse_overwriting(inputs, output)
    write_table(read_hits(inputs), output)


@click.command()
@click.argument("path")
def info(path: str) -> None:
    """Print one JSON object on a data file, a model or a run folder."""
    from trackfpga.describing import describe
    from trackfpga.files import to_json

    click.echo(to_json(describe(path)))


COMMANDS = [predict, track, simulate, ingest, info]
