"""Commands that make and check firmware."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trackfpga.cli import options
from trackfpga.cli.stages import opened_run

if TYPE_CHECKING:
    from trackfpga.pipeline import Firmware, Run

BACKEND_OF_TOOL = {"yosys": "rtl", "vivado": "rtl", "vivado-hls": "hls", "vitis-hls": "hls"}


def on_config_or_model(function: Callable[..., None]) -> click.Command:
    config = click.argument("config", type=options.FILE, required=False)
    model = click.option("--model", help=f"In place of CONFIG. {options.MODEL_HELP}")
    return click.command()(config(model(options.out(options.overrides(options.trial(function))))))


@contextmanager
def opened_firmware(backend: str | None, **arguments: Any) -> Iterator["Firmware"]:
    with opened_source(**arguments) as source:
        from trackfpga.convert.core import require_firmware
        from trackfpga.pipeline import Run

        # Before any training.
        require_firmware(source.config if isinstance(source, Run) else source.model.design, backend or "rtl")
        yield source.firmware if isinstance(source, Run) else source


@contextmanager
def opened_source(
    config: Path | None, model: str | None, out: Path | None, overrides: Sequence[str], trial: str | None
) -> Iterator["Run | Firmware"]:
    if config and not model:
        with opened_run(config, out, overrides, trial) as run:
            yield run
    elif model and out and not (config or trial):
        from trackfpga.config import parse_overrides
        from trackfpga.model import load_model
        from trackfpga.pipeline import Firmware, RunFolder

        loaded = load_model(model).with_settings(parse_overrides(overrides))
        with RunFolder(out) as folder:
            yield Firmware.on_simulated_events(folder, loaded)
    else:
        raise click.UsageError("Give either CONFIG, or --model with --out.")


@on_config_or_model
@click.option("--backend", type=click.Choice(["hls", "rtl"]), help="[default: all of hardware.backends]")
def convert(backend: str | None, **arguments: Any) -> None:
    """Write firmware sources, and check them against the integer model."""
    with opened_firmware(backend, **arguments) as firmware:
        for name in [backend] if backend else firmware.model.design.backends or ["rtl"]:
            click.echo(_verified(firmware.project(name), firmware.verification(name)))


@on_config_or_model
@click.option("--backend", type=click.Choice(["hls", "rtl"]), help="[default: the one that the tool reads]")
@click.option("--tool", type=click.Choice(list(BACKEND_OF_TOOL)), default="yosys", show_default=True)
def synth(backend: str | None, tool: str, **arguments: Any) -> None:
    """Measure the firmware's cycles, area and longest path, into synth.json.

    The keys under hardware.vendor set the steps and the time limit of the vendor's tools.
    """
    if backend not in (None, BACKEND_OF_TOOL[tool]):
        others = " or ".join(name for name, read in BACKEND_OF_TOOL.items() if read == backend)
        raise click.UsageError(
            f"{tool} reads the {BACKEND_OF_TOOL[tool]} back end, not {backend}. "
            f"Leave out --backend, or use --tool {others}."
        )
    from trackfpga.files import read_json
    from trackfpga.report import cores_table

    with opened_firmware(BACKEND_OF_TOOL[tool], **arguments) as firmware:
        click.echo(cores_table(read_json(firmware.synth_with(tool) / "synth.json")))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--simulator", type=click.Choice(["cxxrtl", "verilator"]), default="cxxrtl", show_default=True)
def verify(folder: Path, simulator: str) -> None:
    """Check the converted sources in FOLDER, as they are now, against their test vectors."""
    from trackfpga import convert

    for project in convert.find_projects(folder):
        click.echo(_verified(project, convert.verify(project, simulator)))


def _verified(project: Path, result: dict[str, Any]) -> str:
    return f"{project}: {result['mismatches']} of {result['compared']} results differ from the integer model."


COMMANDS = [convert, synth, verify]
