"""Writes an hls4ml project for each core, and builds its C simulation."""

import contextlib
import io
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from trackfpga.core.templating import render
from trackfpga.hardware.bench import run_bench
from trackfpga.hardware.building import cached_program, compile_cpp
from trackfpga.hardware.core import ENCODER, Core, Named
from trackfpga.methods.interaction.vectors import VECTORS_HEADER

HERE = Path(__file__).parent


def write(cores: Sequence[Core], folder: Path) -> None:
    from trackfpga.methods.interaction.hls.network import model_graph  # hls4ml is slow to import

    for core in cores:
        write_graph(model_graph(core), folder / core.name)
        depths = sorted({len(layers) for layers in core.fixed.blocks.values()})
        (folder / core.name / "firmware/nnet_utils/nnet_mlp.h").write_text(
            render(HERE / "nnet_mlp.h.j2", depths=depths)
        )
        write_bench(
            folder,
            core,
            render(HERE / "bench.cpp.j2", name=core.name, fixed=core.fixed, capacity=core.capacity),
        )


def write_graph(graph: Any, project: Path) -> None:
    """Have hls4ml write a `ModelGraph`."""
    graph.config.config |= {"OutputDir": str(project), "Stamp": "trackfpga"}
    with contextlib.redirect_stdout(io.StringIO()):
        graph.write()
    # The folder may be moved or copied, so it should not name its own path.
    config = project / "hls4ml_config.yml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_bytes()) | {"OutputDir": "."}))


def write_bench(folder: Path, core: Named, bench: str) -> None:
    """hls4ml's own bench only prints what it gets, and its own script relies on that bench."""
    (folder / core.name / f"{core.name}_test.cpp").write_text(bench)
    (folder / script(core.name)).write_text(render(HERE / "build_prj.tcl.j2", vendor=core.hardware.vendor))
    vectors_folder(folder, core.name).mkdir(exist_ok=True)
    shutil.copyfile(VECTORS_HEADER, vectors_folder(folder, core.name) / VECTORS_HEADER.name)


def script(core: str) -> Path:
    """Return the Tcl for the vendor's tool, relative to the project."""
    return Path(core, "build_prj.tcl")


def unrolled_products(core: Core) -> int:
    """Return how many multiplications the HLS tool must schedule, once it has unrolled the loops.

    The reuse factor does not lower this: it shares multipliers only after the unrolling.
    """
    at_once = core.hardware.hls.directives.rows_at_once
    return sum(
        at_once(getattr(core.capacity, step.rows)) * core.fixed.products(name)
        for name, step in core.fixed.wiring.steps.items()
    )


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / core / "tb_data"


def build(folder: Path, core: str, simulator: str) -> Path:
    """Return the bench of `core`, built from the files in `folder` as they are now."""
    project = folder / core
    sources = [f"{core}_test.cpp", f"firmware/{core}.cpp"]
    headers = [path.relative_to(project).as_posix() for path in project.glob("firmware/**/*.h")]
    files = {name: project / name for name in (*sources, *headers, "tb_data/vectors.h")}
    return cached_program(
        "hls",
        files,
        lambda work: compile_cpp(
            work, ["-std=c++14", "-O2" if core == ENCODER else "-O1", "-Ifirmware/ap_types", *sources]
        ),
    )


def check(folder: Path, core: str, simulator: str) -> int:
    vectors = vectors_folder(folder, core)
    return run_bench(build(folder, core, simulator), vectors, str(vectors)).compared
