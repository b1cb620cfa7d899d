"""What every HLS project has, and its C simulation."""

import contextlib
import hashlib
import io
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from trackfpga.config import Hardware
from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.hardware.bench import run_bench
from trackfpga.hardware.building import cached_program, compile_cpp
from trackfpga.hardware.bundle import packer
from trackfpga.hardware.core import Core
from trackfpga.hardware.hls import link
from trackfpga.hardware.hls.interface import add_id_ports
from trackfpga.hardware.rtl.project import field_files, write_files
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.hardware.vectors import VECTORS_HEADER

HERE = Path(__file__).parent
HLS_STEPS = ("csim", "synth", "cosim", "export")
PARTITIONED_ELEMENTS = 4096
"""Vivado HLS splits no larger array into registers, unless it is told to."""
WIDEST_WORD = 4096
"""Bits in a word of a stream."""
WIDEST_PORT = 65_536
"""Bits in an array that is reshaped into one port."""


def top_name(core: Core) -> str:
    """Return the name of its top function, and so of its top module. Its folder has no prefix."""
    return core.hardware.interface.prefix + core.name


def clock_ns(hardware: Hardware) -> float:
    return hardware.hls.directives.clock_ns or hardware.clock_ns


def write_graph(graph: Any, project: Path, core: Core) -> int:
    """Have hls4ml write a `ModelGraph`. Return the elements of the largest array that it may partition."""
    graph.config.config |= {"OutputDir": str(project), "Stamp": "trackfpga"}
    with contextlib.redirect_stdout(io.StringIO()):
        graph.write()
    if graph.config.backend.name == "Vivado":
        if core.hardware.interface.registers:
            add_id_ports(graph, project, core)
        config = yaml.safe_load((project / link.CONFIG).read_bytes())
        # hls4ml sorts these, and then passes the arrays to the C function in that order.
        inputs = {own.name: config["InputShapes"][own.name] for own in graph.get_input_variables()}
        write_link_files(project, config | {"InputShapes": inputs})
    # A dense layer has an array of products, as large as its weights.
    sizes = [own.data.size for layer in graph.get_layers() for own in layer.get_weights()]
    return max(sizes + [int(own.size()) for layer in graph.get_layers() for own in layer.get_variables()])


def write_link_files(project: Path, config: Mapping[str, Any]) -> None:
    """Write what hls4ml's `link_existing_project` needs. `link` fills in the folder and the tool."""
    sources = sorted(filter(Path.is_file, project.glob("firmware/**/*")))
    # A process cannot load a new library under the name of an old one.
    stamp = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]
    own = {
        "Stamp": stamp,
        "OutputDir": ".",
        "Backend": "Vitis",
        "ClockUncertainty": link.CLOCK_UNCERTAINTY["Vitis"],
    }
    (project / link.CONFIG).write_text(yaml.safe_dump(dict(config) | own, sort_keys=False))
    (project / "build_lib.sh").write_text(
        render(HERE / "build_lib.sh.j2", top=config["ProjectName"], stamp=stamp)
    )
    (project / "build_lib.sh").chmod(0o755)


def write_core(
    folder: Path, core: Core, bench: str, field_map: FieldMap | None = None, largest_array: int = 0
) -> None:
    """Write a core's bench and scripts. hls4ml's own bench only prints, and its own script relies on that."""
    hardware = core.hardware
    settings = {"top": top_name(core), "part": hardware.part, "clock_ns": clock_ns(hardware)}
    largest_array = max(largest_array, PARTITIONED_ELEMENTS)
    files = {
        f"{top_name(core)}_test.cpp": bench,
        "build_prj.tcl": render(HERE / "build_prj.tcl.j2", vendor=hardware.vendor),
        "project.tcl": render(HERE / "project.tcl.j2", largest_array=largest_array, **settings),
        **{name: (HERE / name).read_text() for name in ("export_ip.tcl", "vivado_synth.tcl")},
        "tb_data/vectors.h": VECTORS_HEADER.read_text(),
    }
    if field_map:
        files["tb_data/words.h"] = (HERE / "words.h").read_text()
        files["tb_data/streams.h"] = render(HERE / "streams.h.j2", field_map=field_map)
    write_files(folder / core.name, files)


def write_makefile(folder: Path, cores: Sequence[Core], *, packs: bool, optimize: str = "-O1") -> None:
    prefix = cores[0].hardware.interface.prefix
    values = {"cores": [core.name for core in cores], "prefix": prefix, "packs": packs, "optimize": optimize}
    (folder / "Makefile").write_text(render(HERE / "Makefile.j2", **values))


def write_bundle(folder: Path, cores: Sequence[Core], field_maps: Sequence[FieldMap], **texts: str) -> None:
    """Write what lets a project stand alone. `texts` are the README's `summary`, `predict` and `details`."""
    names = {"core": cores[0].name, "top": top_name(cores[0]), "hardware": cores[0].hardware}
    columns = {own.name[2:]: packer.columns_of(own.model_dump()) for own in field_maps[0].streams[:-1]}
    readme = render(HERE / "README.md.j2", field_map=field_maps[0], columns=columns, **names, **texts)
    write_files(folder, field_files(field_maps) | {"README.md": readme})
    write_makefile(folder, cores, packs=True)
    for standalone in (Path(packer.__file__), Path(link.__file__)):
        shutil.copyfile(standalone, folder / standalone.name)
    link.link(folder)


def script(core: str) -> Path:
    """Return the Tcl for the vendor's tool, relative to the project."""
    return Path(core, "build_prj.tcl")


def aim_at(project: Path, tool: str) -> None:
    """Make a copy of a core's folder fit for `tool`, with the switches of its config."""
    (project / "build_opt.tcl").unlink(missing_ok=True)  # hls4ml's build() leaves its own there
    settings = project / "project.tcl"
    settings.write_text(
        settings.read_text().replace('backend "vitis"', f'backend "{tool.removesuffix("-hls")}"')
    )


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / core / "tb_data"


def build(folder: Path, core: str, simulator: str, optimize: str = "-O1") -> Path:
    """Return the bench of `core`, built from the files in `folder` as they are now."""
    project = folder / core
    try:
        top = (project / "project.tcl").read_text().split("set project_name ")[1].split()[0].strip('"')
    except (OSError, IndexError) as error:
        raise InputError(
            f"{project / 'project.tcl'} is missing or damaged. Run `trackfpga convert` again."
        ) from error
    bench = f"{top}_test.cpp"
    firmware = f"firmware/{top}.cpp"
    headers = [
        path for pattern in ("*.h", "tb_data/*.h", "firmware/**/*.h") for path in project.glob(pattern)
    ]
    names = (
        bench,
        firmware,
        "tb_data/vectors.h",
        *(path.relative_to(project).as_posix() for path in headers),
    )
    # As one translation unit, so that the templates of `ap_fixed` are instantiated once.
    arguments = ["-std=c++14", optimize, "-Ifirmware/ap_types", "-include", firmware, bench]
    return cached_program(
        "hls", {name: project / name for name in names}, lambda work: compile_cpp(work, arguments)
    )


def check(folder: Path, core: str, simulator: str, optimize: str = "-O1") -> int:
    vectors = vectors_folder(folder, core)
    return run_bench(build(folder, core, simulator, optimize), vectors, str(vectors)).compared
