"""Commands that compare many variants of a config."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from trackfpga.cli import options
from trackfpga.cli.firmware import on_config_or_model, opened_source
from trackfpga.cli.stages import opened_run


def study(function: Callable[..., None]) -> click.Command:
    return click.command()(options.config(options.out(options.overrides(function))))


@study
def tune(**arguments: Any) -> None:
    """Search the keys under tune.keys for the best AUC at each area. It resumes where it stopped."""
    with opened_run(**arguments) as run:
        from trackfpga.report import study_table
        from trackfpga.workflow.studies import tuning

        click.echo(study_table(tuning.tune(run.config, run.folder)))
        click.echo(
            "\nLUTs are the cost model's. `trackfpga train` takes a row by --trial N, or --trial best."
        )


@study
def scan(**arguments: Any) -> None:
    """Measure quality, cycles and area at each point of scan.keys. It resumes where it stopped."""
    with opened_run(**arguments) as run:
        from trackfpga.report import study_table
        from trackfpga.workflow.studies import scanning

        click.echo(study_table(scanning.scan(run.config, run.folder)))
        click.echo(f"\nThe table and its plots are in {run.folder.path / 'scan'}.")


@on_config_or_model
@click.option(
    "--area",
    type=click.FloatRange(0, 1, min_open=True),
    required=True,
    help="Share of the part, such as 0.3.",
)
@click.option(
    "--auc-loss", type=click.FloatRange(0, 0.5), required=True, help="Most AUC to lose, such as 0.001."
)
@click.option("--part", help="[default: hardware.part]")
def fit_budget(
    area: float, auc_loss: float, part: str | None, overrides: Sequence[str], **arguments: Any
) -> None:
    """Choose bit widths and lanes for a budget, and confirm them with Yosys.

    The result is a run folder of its own, `fitted` within the output folder, and serves as --model.
    `fit` is another name for this command.
    """
    from trackfpga.report import fit_table
    from trackfpga.workflow import Run
    from trackfpga.workflow.studies import budget as fitting

    budget = fitting.Budget(area, auc_loss)
    chosen = [f"hardware.part={part}"] if part else []
    with opened_source(overrides=[*overrides, *chosen], **arguments) as source:
        if isinstance(source, Run):
            result = fitting.fit_run(source, budget)
        else:
            result = fitting.fit_model(source.model, budget, source.folder)
        click.echo(fit_table(result))
        click.echo(f"\nThe model and its Verilog are in {source.folder.path / fitting.FITTED}.")


COMMANDS = [tune, scan, fit_budget]
