"""Commands that work on data files."""

import gc
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from trackfpga.cli import options


def with_model(function: Callable[..., None]) -> click.Command:
    backends = click.Choice(["torch", "fixed", *options.CONVERTED])
    for decorator in [
        click.option(
            "--dask-wait",
            type=click.FloatRange(0, min_open=True),
            metavar="SECONDS",
            help="Give up after so long with no Dask worker [default: 600 at the start, 30 later].",
        ),
        click.option(
            "--dask", metavar="local|ADDRESS", help="Run on a new local Dask cluster, or on a scheduler's."
        ),
        click.option(
            "--workers", type=click.IntRange(1, 4096), help="Chunks at once [default: one a processor]."
        ),
        options.output(".csv, .csv.gz, .root or .parquet"),
        options.inputs,
        options.overrides,
        click.option("--backend", type=backends, default="torch", show_default=True),
        click.option("--model", required=True, help=options.MODEL_HELP),
    ]:
        function = decorator(function)
    return click.command()(function)


@with_model
def predict(**arguments: Any) -> None:
    """Write the network's own outputs: the scores of edges or triplets, or each hit's parameters."""
    _apply("predict_files", **arguments)


@with_model
@click.option("--parameters", type=options.OUTPUT, help="A second table, with a row for each fitted track.")
@click.option("--covariance", is_flag=True, help="Add each track's covariance to that table.")
def track(covariance: bool, overrides: Sequence[str], **arguments: Any) -> None:
    """Put hits on tracks or tracklets."""
    if covariance and not arguments["parameters"]:
        raise click.UsageError("--covariance needs --parameters.")
    _apply("track_files", overrides=[*overrides, *["tracks.covariance=true"] * covariance], **arguments)


def _apply(
    job: str,
    model: str,
    overrides: Sequence[str],
    workers: int | None,
    dask: str | None,
    dask_wait: float | None,
    **arguments: Any,
) -> None:
    gc.disable()  # Imports make no garbage, and to search for it takes a tenth of a short run.
    try:
        from trackfpga.config import parse_overrides
        from trackfpga.nn.model import load_model
        from trackfpga.workflow import inference

        loaded = load_model(model).with_settings(parse_overrides(overrides))
    finally:
        gc.freeze()
        gc.enable()
    with inference.executor(workers, dask, dask_wait=dask_wait) as pool:
        getattr(inference, job)(loaded, workers=pool, **arguments)


@click.command()
@click.option(
    "--detector",
    default="panda-fts",
    show_default=True,
    help="panda-fts, redvid, or a toy of trackml or velo.",
)
@click.option("--events", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
@options.overrides_such_as("simulation.noise=0.1 or redvid.shape=helical")
@click.option("-o", "--output", "prefix", required=True, type=options.FILE, metavar="PREFIX")
def simulate(detector: str, events: int, seed: int, overrides: Sequence[str], prefix: Path) -> None:
    """Simulate events: for PANDA into PREFIX_sim.root and PREFIX_digi.root, and else into PREFIX.csv.

    With `--set simulation.rate=MHZ`, PANDA's stream goes into PREFIX.parquet. A file that this command
    did not write is never replaced.
    """
    from trackfpga.detectors.registry import find_detector, methods_for
    from trackfpga.workflow.simulating import simulate_files

    chosen = find_detector(detector)
    given = {"simulation.events": events, "seed": seed, "method": methods_for(chosen)[0]}
    config = _config(overrides, chosen.simulator_keys, given)
    for path in simulate_files(chosen, config, prefix):
        click.echo(path)


@click.command()
@options.inputs
@options.overrides_such_as("data.truth_min_pt=2 or 'data.small_events=[10, 50]'")
@options.output(".csv, .csv.gz or .parquet")
def ingest(inputs: Sequence[Path], overrides: Sequence[str], output: Path) -> None:
    """Write the hit table, with the truth that lies beside the hits."""
    from trackfpga.core.table_writing import table_writer
    from trackfpga.detectors.graph_files.reader import EDGE_COLUMNS
    from trackfpga.detectors.paths import refuse_overwriting
    from trackfpga.detectors.reading import iter_hits
    from trackfpga.detectors.selection import select_by_truth

    config = _config(
        overrides, ("data.truth_min_pt", "data.small_events", "seed", "conditions.beam_momentum"), {}
    )
    refuse_overwriting(inputs, [output])
    with table_writer(output) as write:
        for hits in select_by_truth(iter_hits(inputs), config.data, config.seed, ", ".join(map(str, inputs))):
            edges = hits.columns.intersection(EDGE_COLUMNS)
            write(hits.drop(columns=edges))
    if len(edges):
        click.echo("Warning: The table has the nodes alone. Give the npz files to other commands.", err=True)


def _config(overrides: Sequence[str], allowed: Sequence[str], given: dict[str, Any]) -> Any:
    from trackfpga.config import Config, override, parse_overrides
    from trackfpga.config.section import is_under

    changes = parse_overrides(overrides)
    for key in changes:
        if not is_under(key, allowed):
            raise click.UsageError(f"`{key}` has no effect here. Set {' or '.join(allowed)}, or a key below.")
    return override(Config(), given | changes)


@click.command()
@click.argument("path", type=options.FILE, default="trackfpga.yaml")
@click.option(
    "--like",
    default="quickstart",
    show_default=True,
    help="The starter config, such as a shipped model's name.",
)
@click.option("--full", is_flag=True, help="List and explain every key that the config can take.")
def init(path: Path, like: str, full: bool) -> None:
    """Write a short config to start from."""
    from trackfpga.config.starters import write_starter

    write_starter(like, path, full)
    click.echo(
        f"Wrote {path}. Name your files under `data`, and then run `trackfpga run {shlex.quote(str(path))}`."
    )


@click.command()
@click.argument("path")
def info(path: str) -> None:
    """Print one JSON object on a data file, a model or a run folder."""
    from trackfpga.core.files import to_json
    from trackfpga.workflow.info import describe

    click.echo(to_json(describe(path)))


COMMANDS = [predict, track, simulate, ingest, info, init]
