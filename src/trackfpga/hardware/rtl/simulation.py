"""Turns a core's Verilog into a program that simulates it cycle by cycle."""

from pathlib import Path

from trackfpga.core.tools import find_tool, run_tool, run_yosys, yosys_folder
from trackfpga.hardware.bench import run_bench
from trackfpga.hardware.building import cached_program, compile_cpp
from trackfpga.hardware.rtl.project import TRIGGER, sources, vectors_folder


def build(folder: Path, core: str, simulator: str) -> Path:
    """Return the bench of `core`, built from the files in `folder` as they are now."""
    verilog = sources(core)
    files = {name: folder / name for name in verilog}
    files |= {
        name: folder / "bench" / name for name in ("bench.cpp", "ports.h", *["vectors.h"] * (core != TRIGGER))
    }
    files["device.h"] = folder / "bench" / core / "device.h"
    builder = {"cxxrtl": _with_cxxrtl, "verilator": _with_verilator}[simulator]
    return cached_program(simulator, files, lambda work: builder(work, f"{core}_core", verilog))


def check(folder: Path, core: str, simulator: str) -> int:
    vectors = vectors_folder(folder, core)
    return run_bench(build(folder, core, simulator), vectors, str(vectors)).compared


def _with_cxxrtl(work: Path, top: str, verilog: list[str]) -> Path:
    # A lane stays one module, so that it is compiled once however many there are. So do all the trigger's
    # parts, of which there are hundreds.
    kept = "*" if top == f"{TRIGGER}_core" else "*_lane"
    run_yosys(
        f"read_verilog -defer {' '.join(verilog)}; hierarchy -check -top {top}; "
        f"setattr -mod -set keep_hierarchy 1 {kept}; proc; flatten; opt_expr; opt_clean -purge; "
        "write_cxxrtl -g0 design.cpp",
        work,
    )
    runtime = yosys_folder() / "share/include/backends/cxxrtl/runtime"
    return compile_cpp(work, ["-std=c++17", "-O1", "-I", str(runtime), "bench.cpp"])


def _with_verilator(work: Path, top: str, verilog: list[str]) -> Path:
    verilator = find_tool(
        ["verilator"], "Install it (`apt install verilator`), or use the simulator `cxxrtl`."
    )
    flags = [
        "--cc",
        "--exe",
        "--build",
        "-j",
        "2",
        "--x-initial",
        "unique",
        "--top-module",
        top,
        "-o",
        "bench",
    ]
    run_tool([verilator, *flags, "-CFLAGS", "-DVERILATOR_BENCH", *verilog, "bench.cpp"], work)
    return work / "obj_dir/bench"
