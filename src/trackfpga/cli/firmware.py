"""Commands that make and check firmware."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trackfpga.cli import options
from trackfpga.cli.stages import opened_run

if TYPE_CHECKING:
    from trackfpga.config import Design
    from trackfpga.workflow import Firmware, Run

TOOLS = ["yosys", "nextpnr", "vivado", "vivado-hls", "vitis-hls"]


def on_config_or_model(function: Callable[..., None]) -> click.Command:
    config = click.argument("config", type=options.FILE, required=False)
    model = click.option("--model", help=f"In place of CONFIG. {options.MODEL_HELP}")
    return click.command()(config(model(options.out(options.overrides(options.trial(function))))))


def _design(source: Any) -> "Design":
    """It is known before any training."""
    return source.config if hasattr(source, "config") else source.model.design


def _firmware(source: Any) -> "Firmware":
    return source.firmware if hasattr(source, "config") else source


@contextmanager
def opened_source(
    config: Path | None, model: str | None, out: Path | None, overrides: Sequence[str], trial: str | None
) -> Iterator["Run | Firmware"]:
    if config and not model:
        with opened_run(config, out, overrides, trial) as run:
            yield run
    elif model and out and not (config or trial):
        from trackfpga.config import parse_overrides
        from trackfpga.workflow import Firmware, RunFolder

        firmware = Firmware.of_stored(RunFolder(out), model, parse_overrides(overrides))
        with firmware.folder:
            yield firmware
    else:
        raise click.UsageError("Give either CONFIG, or --model with --out.")


@on_config_or_model
@click.option("--backend", type=click.Choice(options.CONVERTED), help="[default: those of hardware.backends]")
def convert(backend: str | None, **arguments: Any) -> None:
    """Write firmware sources, and check them against the model."""
    with opened_source(**arguments) as source:
        from trackfpga.hardware.backends import require_backend
        from trackfpga.hardware.core import measured_backend

        design = _design(source)
        for name in [backend] if backend else design.backends or [measured_backend(design)]:
            require_backend(design, name)
            click.echo(_verified(_firmware(source).project(name), _firmware(source).verification(name)))


@on_config_or_model
@click.option("--backend", type=click.Choice(["hls", "rtl"]), help="[default: the one that the tool reads]")
@click.option("--tool", type=click.Choice(TOOLS), default="yosys", show_default=True)
def synth(backend: str | None, tool: str, **arguments: Any) -> None:
    """Measure the firmware's cycles, area and critical path, into synth.json.

    nextpnr routes it on a Lattice ECP5, such as hardware.part=LFE5U-85F-8BG756C. The keys under
    hardware.vendor set the steps of the vendor's tools, and their time limit and nextpnr's. A transformer has
    no Verilog for Yosys, so by default a model gives its cycles, DSPs and memory.
    """
    with opened_source(**arguments) as source:
        from trackfpga.core.files import read_json
        from trackfpga.hardware.backends import require_backend
        from trackfpga.hardware.vendor.flows import backend_read_by
        from trackfpga.report import cores_table

        read = backend_read_by(tool, _design(source))
        require_backend(_design(source), backend or read)
        if backend not in (None, read):
            others = "vivado-hls or vitis-hls" if backend == "hls" else "yosys, nextpnr or vivado"
            raise click.UsageError(
                f"{tool} reads the {read} back end, not {backend}. Leave out --backend, "
                f"or use --tool {others}."
            )
        click.echo(cores_table(read_json(_firmware(source).synth_with(tool) / "synth.json")))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--simulator", type=click.Choice(["cxxrtl", "verilator"]), default="cxxrtl", show_default=True)
def verify(folder: Path, simulator: str) -> None:
    """Check the converted sources in FOLDER, as they are now, against their test vectors."""
    from trackfpga.hardware import projects
    from trackfpga.workflow.firmware import is_of_another_model

    for project in projects.find_projects(folder):
        if is_of_another_model(project):
            click.echo(f"Warning: {project} is not of the model beside it. Run `convert` again.", err=True)
        click.echo(_verified(project, projects.verify(project, simulator)))


def _verified(project: Path, result: dict[str, Any]) -> str:
    from trackfpga.hardware.projects import open_project

    _, backend = open_project(project)
    reference = "the fixed-point model" if backend.exact else "torch's, beyond rounding"
    return f"{project}: {result['mismatches']} of {result['compared']} results differ from {reference}."


COMMANDS = [convert, synth, verify]
