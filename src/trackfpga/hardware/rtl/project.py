"""The files of a Verilog project: sources, field maps, the clock and Vivado's scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from trackfpga.config import Hardware
from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.hardware.rtl.streams import FieldMap

if TYPE_CHECKING:
    from trackfpga.hardware.rtl.pipeline import Pipeline

FIELD_MAPS = TypeAdapter(dict[str, FieldMap])
PARTS_OF_A_CORE = ("blocks", "lanes", "core")


def write_cores(
    folder: Path, cores: Sequence["Pipeline"], hardware: Hardware, more: Mapping[str, str]
) -> None:
    """Write a project of `cores`. `more` has the text of its other files, such as `README.md`."""
    from trackfpga.hardware.rtl.verilog import to_verilog  # Amaranth is slow to import

    field_maps = {core.field_map.core: core.field_map for core in cores}
    files = {"fields.json": FIELD_MAPS.dump_json(field_maps, indent=2).decode()}
    for name, core in zip(field_maps, cores, strict=True):
        top, blocks = to_verilog(core, f"{name}_core", name)
        lanes = "\n".join(lane.verilog for lane in core.lanes)
        files |= dict(zip(_own_files(name), (blocks, lanes, top), strict=True)) | vivado_files(name, hardware)
    write_files(folder, files | dict(more))


def vivado_files(core: str, hardware: Hardware) -> dict[str, str]:
    """Return the text of a core's script and of the clock's constraint, by their paths in the project."""
    template = Path(__file__).with_name("vivado.tcl.j2")
    return {
        script(core).as_posix(): render(template, name=core, hardware=hardware, sources=_own_files(core)),
        "vivado/clock.xdc": f"create_clock -name aclk -period {hardware.clock_ns} [get_ports aclk]\n",
    }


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
    return [name for name in library if name != "src/trackfpga_top.v"] + _own_files(core)[1:]


def read_field_map(folder: Path, core: str) -> FieldMap:
    try:
        return FIELD_MAPS.validate_json((folder / "fields.json").read_bytes())[core]
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{folder / 'fields.json'} is missing or damaged. Run `trackfpga convert` again."
        ) from error


def script(core: str) -> Path:
    """Return the Tcl for Vivado, relative to the project."""
    return Path("vivado", f"{core}.tcl")


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / "bench" / core
