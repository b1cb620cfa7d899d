"""Commands that work on a run folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trackfpga.cli import options

if TYPE_CHECKING:
    from trackfpga.pipeline import Firmware, Run


def on_config(function: Callable[..., None]) -> click.Command:
    return click.command()(options.config(options.out(options.overrides(function))))


def on_config_or_model(function: Callable[..., None]) -> click.Command:
    config = click.argument("config", type=options.FILE, required=False)
    model = click.option("--model", help=f"In place of CONFIG. {options.MODEL_HELP}")
    return click.command()(config(model(options.out(options.overrides(function)))))


@contextmanager
def opened_run(config: Path, out: Path | None, overrides: Sequence[str]) -> Iterator["Run"]:
    from trackfpga.config import load_config

    settings = load_config(config, overrides)  # before the slow imports, so that a typing error shows at once
    from trackfpga.pipeline import Run, RunFolder

    with RunFolder(out or Path("runs", config.stem)) as folder:
        yield Run(settings, folder)


@contextmanager
def opened_firmware(config: Path | None, model: str | None, out: Path | None, overrides: Sequence[str]) -> Iterator["Firmware"]:
    if config and not model:
        with opened_run(config, out, overrides) as stages:
            yield stages.firmware
    elif model and out and not config:
        from trackfpga.config import parse_overrides
        from trackfpga.model import load_model
        from trackfpga.pipeline import Firmware, RunFolder

        loaded = load_model(model).with_settings(parse_overrides(overrides))
        with RunFolder(out) as folder:
            yield Firmware.on_simulated_events(folder, loaded)
    else:
        raise click.UsageError("Give either CONFIG, or --model with --out.")


def _print_report(**arguments: Any) -> None:
    with opened_run(**arguments) as stages:
        click.echo((stages.report / "summary.md").read_text(encoding="utf-8"))
        click.echo(f"The results are in {stages.folder.path}.")


@on_config
def run(**arguments: Any) -> None:
    """Run every stage, and print the results."""
    _print_report(**arguments)


@on_config
def preprocess(**arguments: Any) -> None:
    """Read or simulate hits, filter them, and build graphs."""
    from trackfpga.report import graphs_table

    with opened_run(**arguments) as stages:
        stages.preprocess()
        click.echo(graphs_table(stages.graph_figures(stages.graphs)))


@on_config
def train(**arguments: Any) -> None:
    """Train and quantise the networks; the run folder then serves as --model."""
    with opened_run(**arguments) as stages:
        click.echo(f"The model is in {stages.model}.")


@on_config
def evaluate(**arguments: Any) -> None:
    """Measure edges and tracklets, in floats and in integers."""
    from trackfpga.report import summary_table

    with opened_run(**arguments) as stages:
        click.echo(summary_table(stages.physics()))


@on_config_or_model
@click.option("--backend", type=click.Choice(["hls", "rtl"]), help="[default: all of hardware.backends]")
def convert(backend: str | None, **arguments: Any) -> None:
    """Write firmware sources, and check them against the integer model."""
    with opened_firmware(**arguments) as firmware:
        for name in [backend] if backend else firmware.model.design.hardware.backends:
            click.echo(_verified(firmware.project(name), firmware.verification(name)))


@on_config_or_model
@click.option("--backend", type=click.Choice(["hls", "rtl"]), default="rtl", help="Yosys takes rtl.")
@click.option("--tool", type=click.Choice(["yosys"]), default="yosys", show_default=True)
def synth(backend: str, tool: str, **arguments: Any) -> None:
    """Measure the firmware's cycles, area and longest path, into synth.json."""
    if backend != "rtl":
        raise click.UsageError("Yosys reads Verilog, not C++. Use --backend rtl.")
    from trackfpga.files import read_json
    from trackfpga.report import cores_table

    with opened_firmware(**arguments) as firmware:
        click.echo(cores_table(read_json(firmware.synth / "synth.json")))


@on_config
def report(**arguments: Any) -> None:
    """Write and print the summary of a run."""
    _print_report(**arguments)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--simulator", type=click.Choice(["cxxrtl", "verilator"]), default="cxxrtl", show_default=True)
def verify(folder: Path, simulator: str) -> None:
    """Check the converted sources in FOLDER, as they are now, against their test vectors."""
    from trackfpga import convert

    for project in convert.find_projects(folder):
        click.echo(_verified(project, convert.verify(project, simulator)))


def _verified(project: Path, result: dict[str, Any]) -> str:
    return f"{project}: {result['mismatches']} of {result['compared']} scores differ from the integer model."


COMMANDS = [run, preprocess, train, evaluate, convert, synth, report, verify]
