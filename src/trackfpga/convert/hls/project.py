"""Writes an hls4ml project for each core, and builds its C simulation."""

import contextlib
import io
import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from trackfpga.convert.building import cached_program, compile_cpp
from trackfpga.convert.core import Core
from trackfpga.convert.vectors import VECTORS_HEADER
from trackfpga.templating import render


def write(cores: Sequence[Core], folder: Path) -> None:
    from trackfpga.convert.hls.network import model_graph  # hls4ml is slow to import

    for core in cores:
        project = folder / core.name
        graph = model_graph(core)
        graph.config.config |= {"OutputDir": str(project), "Stamp": "trackfpga"}
        with contextlib.redirect_stdout(io.StringIO()):
            graph.write()
        # The folder may be moved or copied, so it should not name its own path.
        config = project / "hls4ml_config.yml"
        config.write_text(yaml.safe_dump(yaml.safe_load(config.read_bytes()) | {"OutputDir": "."}))
        # hls4ml's own bench only prints what it gets.
        bench = render(
            Path(__file__).with_name("bench.cpp.j2"), name=core.name, fixed=core.fixed, capacity=core.capacity
        )
        (project / f"{core.name}_test.cpp").write_text(bench)
        shutil.copyfile(VECTORS_HEADER, vectors_folder(folder, core.name) / VECTORS_HEADER.name)


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / core / "tb_data"


def build(folder: Path, core: str, simulator: str) -> Path:
    """Return the bench of `core`, built from the files in `folder` as they are now."""
    project = folder / core
    sources = [f"{core}_test.cpp", f"firmware/{core}.cpp"]
    headers = [path.relative_to(project).as_posix() for path in project.glob("firmware/**/*.h")]
    files = {name: project / name for name in (*sources, *headers, "tb_data/vectors.h")}
    return cached_program(
        "hls", files, lambda work: compile_cpp(work, ["-std=c++14", "-O1", "-Ifirmware/ap_types", *sources])
    )
