"""The files of a Verilog project: sources, field maps and drivers."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from trackfpga.config import Hardware
from trackfpga.core.errors import InputError
from trackfpga.hardware.bundle.integration import module_files
from trackfpga.hardware.rtl.streams import FieldMap

if TYPE_CHECKING:
    from trackfpga.hardware.registers import RegisterMap
    from trackfpga.hardware.rtl.pipeline import Pipeline

FIELD_MAPS = TypeAdapter(dict[str, FieldMap])
VALUES = TypeAdapter(dict[str, dict[str, int]])
OF_THE_MODEL = ("logit_cut", "model_id")
"""The constants that go into `values.json`, so that `fields.json` can stay as it is for a new model."""
PARTS_OF_A_CORE = ("blocks", "lanes", "core")
TOP = "trackfpga_top"
TOP_SOURCE = f"src/{TOP}.v"
MODULE_NAME = re.compile(r"^module \\?([\w.$]+)", re.MULTILINE)


def write_cores(
    folder: Path,
    cores: Sequence["Pipeline"],
    hardware: Hardware,
    more: Mapping[str, str],
    *,
    with_top: bool = False,
) -> None:
    """Write a project of `cores`. `more` has the text of its other files, such as `README.md`."""
    from trackfpga.hardware.rtl.shell import Shell  # Amaranth is slow to import
    from trackfpga.hardware.rtl.top import AllCores
    from trackfpga.hardware.rtl.verilog import port_widths, to_verilog

    prefix = hardware.interface.prefix
    shells = {core.field_map.core: Shell(core, hardware.interface) for core in cores}
    files = field_files([shell.field_map for shell in shells.values()])
    verilog: dict[str, str] = {}
    for name, shell in shells.items():
        top, blocks = to_verilog(shell, f"{name}_core", name)
        lanes = "\n".join(lane.verilog for lane in shell.core.lanes)
        verilog |= zip(_own_files(name), (blocks, lanes, top), strict=True)
        files |= module_files(name, f"{prefix}{name}_core", port_widths(shell), _own_files(name), hardware)
        if shell.registers:
            files |= driver_files(shell.registers, {"expects": shell.expects, "registers": shell.values})
    if with_top:
        verilog[TOP_SOURCE] = to_verilog(around := AllCores(shells), TOP, TOP)[0]
        files |= module_files("top", prefix + TOP, port_widths(around), list(verilog), hardware)
    write_files(folder, files | prefixed(verilog, prefix) | dict(more))


def field_files(field_maps: Sequence[FieldMap]) -> dict[str, str]:
    """Return the text of `fields.json` and of `values.json`."""
    fields = {own.core: own.model_dump(mode="json") for own in field_maps}
    values = {
        core: {name: own["constants"].pop(name) for name in OF_THE_MODEL if name in own["constants"]}
        for core, own in fields.items()
    }
    return {"fields.json": json.dumps(fields, indent=2), "values.json": json.dumps(values, indent=2)}


def driver_files(registers: "RegisterMap", values: Mapping[str, Any]) -> dict[str, str]:
    stem = f"{registers.core}_registers"
    files = registers.files() | {f"{stem}.json": json.dumps(values), f"{stem}.md": registers.table() + "\n"}
    return {f"driver/{name}": text for name, text in files.items()}


def prefixed(verilog: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Put `prefix` before the name of every module that these files define."""
    if not prefix:
        return dict(verilog)
    modules = {name for text in verilog.values() for name in MODULE_NAME.findall(text)}
    # A module's name follows `module`, or starts the line of an instance.
    named = re.compile(r"^((?:module | +)\\?)([\w.$]+)", re.MULTILINE)
    return {
        path: named.sub(lambda found: found[1] + prefix * (found[2] in modules) + found[2], text)
        for path, text in verilog.items()
    }


def module_in(path: Path, name: str) -> str:
    """Return what a file calls the module `name`, which may have a prefix there."""
    found = MODULE_NAME.findall(path.read_text(encoding="utf-8", errors="replace")) if path.exists() else []
    return next((module for module in found if module.endswith(name)), name)


def top_module(folder: Path, core: str) -> str:
    return module_in(folder / _own_files(core)[-1], f"{core}_core")


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _own_files(core: str) -> list[str]:
    return [f"src/{core}_{part}.v" for part in PARTS_OF_A_CORE]


def has_own_bench(folder: Path) -> bool:
    """A project of release 0.1 has a bench in C++, no field map, and one library for all of its cores."""
    return (folder / "bench/ports.h").exists() and not (folder / "fields.json").exists()


def sources(folder: Path, core: str) -> list[str]:
    """Return the Verilog files of one core, relative to the project."""
    if not has_own_bench(folder):
        return _own_files(core)
    library = sorted(f"src/{path.name}" for path in folder.glob("src/trackfpga_*.v"))
    return [name for name in library if name != TOP_SOURCE] + _own_files(core)[1:]


def read_field_map(folder: Path, core: str) -> FieldMap:
    """Return the ports as they were written, with the constants of the model."""
    try:
        field_map = FIELD_MAPS.validate_json((path := folder / "fields.json").read_bytes())[core]
        if "logit_cut" in field_map.constants:  # an older project
            return field_map
        values = VALUES.validate_json((path := folder / "values.json").read_bytes())[core]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is missing or damaged. Run `trackfpga convert` again.") from error
    return field_map.model_copy(update={"constants": field_map.constants | values})


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / "bench" / core
