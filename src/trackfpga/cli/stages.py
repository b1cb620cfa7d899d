"""Commands that work on a run folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trackfpga.cli import options

if TYPE_CHECKING:
    from trackfpga.workflow import Run


def on_config(function: Callable[..., None]) -> click.Command:
    return click.command()(options.config(options.out(options.overrides(options.trial(function)))))


@contextmanager
def opened_run(
    config: Path, out: Path | None, overrides: Sequence[str], trial: str | None = None
) -> Iterator["Run"]:
    from trackfpga.config import load_config

    settings = load_config(config, overrides)  # before the slow imports, so that a typing error shows at once
    from trackfpga.detectors import detector_of
    from trackfpga.workflow import Run, RunFolder

    detector_of(settings)
    with RunFolder(out or Path("runs", config.stem)) as folder:
        if trial:
            from trackfpga.workflow.studies.variants import chosen_trial

            settings = chosen_trial(settings, folder.path, trial)
        yield Run(settings, folder)


def on_config_or_files(function: Callable[..., None]) -> click.Command:
    paths = click.argument("paths", metavar="CONFIG | --model M INPUT...", nargs=-1, required=True, type=Path)
    model = click.option(
        "--model", help=f"A finished model, to apply to INPUT with truth. {options.MODEL_HELP}"
    )
    return click.command()(paths(model(options.out(options.overrides(options.trial(function))))))


@contextmanager
def opened_run_or_files(
    paths: Sequence[Path], model: str | None, out: Path | None, overrides: Sequence[str], trial: str | None
) -> Iterator["Run"]:
    if not model and len(paths) == 1:
        with opened_run(paths[0], out, overrides, trial) as stages:
            yield stages
    elif model and out and not trial:
        from trackfpga.config import parse_overrides
        from trackfpga.workflow import RunFolder
        from trackfpga.workflow.assessment import Assessment

        assessment = Assessment(model, paths, RunFolder(out), parse_overrides(overrides))
        with assessment.folder:
            yield assessment
    else:
        raise click.UsageError("Give either CONFIG, or --model with INPUT and --out.")


event = click.option(
    "--event",
    "events",
    type=int,
    multiple=True,
    help="The event_id of an event to display [default: the first two].",
)


def _print_report(
    opened: Callable, events: Sequence[int], overrides: Sequence[str], **arguments: Any
) -> None:
    chosen = [f"report.events={list(events)}"] if events else []
    with opened(overrides=[*overrides, *chosen], **arguments) as stages:
        click.echo((stages.report / "summary.md").read_text(encoding="utf-8"))
        click.echo(f"The report is {stages.report / 'report.html'}.")


@on_config
@event
def run(**arguments: Any) -> None:
    """Run every stage, and print the results."""
    _print_report(opened_run, **arguments)


@on_config
def preprocess(**arguments: Any) -> None:
    """Read or simulate hits, filter them, and build graphs."""
    from trackfpga.report import graphs_table

    with opened_run(**arguments) as stages:
        stages.preprocess()
        click.echo(graphs_table(stages.graph_figures(stages.graphs)))


@on_config
def train(**arguments: Any) -> None:
    """Train and quantize the networks; the run folder then serves as --model."""
    with opened_run(**arguments) as stages:
        click.echo(f"The model is in {stages.model}.")


@on_config_or_files
def evaluate(**arguments: Any) -> None:
    """Measure the network and its tracklets or tracks against the truth."""
    from trackfpga.report import summary_table

    with opened_run_or_files(**arguments) as stages:
        click.echo(summary_table(stages.physics()))


@on_config_or_files
@event
def report(**arguments: Any) -> None:
    """Write the report, as one HTML page with PNG and PDF figures, and print its summary."""
    _print_report(opened_run_or_files, **arguments)


COMMANDS = [run, preprocess, train, evaluate, report]
