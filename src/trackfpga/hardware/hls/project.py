"""What every HLS project has, and its C simulation."""

import contextlib
import io
import shutil
from pathlib import Path
from typing import Any

import yaml

from trackfpga.core.templating import render
from trackfpga.hardware.bench import run_bench
from trackfpga.hardware.building import cached_program, compile_cpp
from trackfpga.hardware.core import Core
from trackfpga.hardware.vectors import VECTORS_HEADER

HERE = Path(__file__).parent
HLS_STEPS = ("csim", "synth", "cosim", "export")


def write_graph(graph: Any, project: Path) -> None:
    """Have hls4ml write a `ModelGraph`."""
    graph.config.config |= {"OutputDir": str(project), "Stamp": "trackfpga"}
    with contextlib.redirect_stdout(io.StringIO()):
        graph.write()
    # The folder may be moved or copied, so it should not name its own path.
    config = project / "hls4ml_config.yml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_bytes()) | {"OutputDir": "."}))


def write_bench(folder: Path, core: Core, bench: str) -> None:
    """hls4ml's own bench only prints what it gets, and its own script relies on that bench."""
    (folder / core.name / f"{core.name}_test.cpp").write_text(bench)
    (folder / script(core.name)).write_text(render(HERE / "build_prj.tcl.j2", vendor=core.hardware.vendor))
    vectors_folder(folder, core.name).mkdir(exist_ok=True)
    shutil.copyfile(VECTORS_HEADER, vectors_folder(folder, core.name) / VECTORS_HEADER.name)


def script(core: str) -> Path:
    """Return the Tcl for the vendor's tool, relative to the project."""
    return Path(core, "build_prj.tcl")


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / core / "tb_data"


def build(folder: Path, core: str, simulator: str, optimize: str = "-O1") -> Path:
    """Return the bench of `core`, built from the files in `folder` as they are now."""
    project = folder / core
    bench = f"{core}_test.cpp"
    firmware = f"firmware/{core}.cpp"
    headers = [path.relative_to(project).as_posix() for path in project.glob("firmware/**/*.h")]
    files = {name: project / name for name in (bench, firmware, *headers, "tb_data/vectors.h")}
    # As one translation unit, so that the templates of `ap_fixed` are instantiated once.
    arguments = ["-std=c++14", optimize, "-Ifirmware/ap_types", "-include", firmware, bench]
    return cached_program("hls", files, lambda work: compile_cpp(work, arguments))


def check(folder: Path, core: str, simulator: str, optimize: str = "-O1") -> int:
    vectors = vectors_folder(folder, core)
    return run_bench(build(folder, core, simulator, optimize), vectors, str(vectors)).compared
