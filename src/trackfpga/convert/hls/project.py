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
from trackfpga.quantize.model import BLOCKS
from trackfpga.templating import render

HERE = Path(__file__).parent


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
        # hls4ml's own bench only prints what it gets, and its own script relies on that bench.
        bench = render(HERE / "bench.cpp.j2", name=core.name, fixed=core.fixed, capacity=core.capacity)
        (project / f"{core.name}_test.cpp").write_text(bench)
        (folder / script(core.name)).write_text(
            render(HERE / "build_prj.tcl.j2", vendor=core.hardware.vendor)
        )
        shutil.copyfile(VECTORS_HEADER, vectors_folder(folder, core.name) / VECTORS_HEADER.name)


def script(core: str) -> Path:
    """Return the Tcl for the vendor's tool, relative to the project."""
    return Path(core, "build_prj.tcl")


def unrolled_products(core: Core) -> int:
    """Return how many multiplications the HLS tool must schedule, once it has unrolled the loops.

    The reuse factor does not lower this: it shares multipliers only after the unrolling.
    """
    total = 0
    for block in BLOCKS:
        rows = core.capacity.nodes if block == "node_block" else core.capacity.edges
        products = sum(len(layer.weights) * len(layer.weights[0]) for layer in getattr(core.fixed, block))
        total += core.hardware.hls.directives.rows_at_once(rows) * products
    return total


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
