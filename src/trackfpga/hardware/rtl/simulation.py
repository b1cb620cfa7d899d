"""Turns a core's Verilog into a program that simulates it cycle by cycle."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from trackfpga.core.tools import find_tool, run_tool, run_yosys, yosys_folder
from trackfpga.hardware.building import cached_program, compile_cpp
from trackfpga.hardware.rtl.bench import Bench
from trackfpga.hardware.rtl.project import sources, top_module, vectors_folder
from trackfpga.hardware.rtl.streams import FieldMap


def build(folder: Path, field_map: FieldMap, simulator: str) -> Bench:
    """Return the stream bench round a core, built from the Verilog in `folder` as it is now."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as work:
        files = bench_files(field_map, top_module(folder, field_map.core), Path(work))
        return Bench(_compiled(folder, field_map.core, simulator, files), field_map)


def bench_files(field_map: FieldMap, top: str, work: Path) -> dict[str, Path]:
    """Return the C++ of the bench by name. What depends on the core is written to `work`."""
    (header := work / "device.h").write_text(_device_header(field_map, top))
    return {"bench.cpp": Path(__file__).with_name("bench.cpp"), "device.h": header}


def build_own_bench(folder: Path, core: str, simulator: str) -> Path:
    """Return the bench that came with a project of release 0.1."""
    files = [folder / "bench/bench.cpp", *folder.glob("bench/*.h"), vectors_folder(folder, core) / "device.h"]
    return _compiled(folder, core, simulator, {path.name: path for path in files})


def _device_header(field_map: FieldMap, top: str) -> str:
    def port(name: str) -> str:
        is_input, bits = field_map.ports[name]
        return f"PORT({name}, p_{name.replace('_', '__')}, {bits}, {int(is_input)})"

    streams = []
    for stream in field_map.streams:
        ports = ", ".join(port(f"{stream.name}_{name}") for name in ("tvalid", "tready", *stream.payload))
        streams.append(f'Stream("{stream.name}", {{{ports}}})')
    return (
        f'#define VERILATED V{top}\n#define VERILATED_HEADER "V{top}.h"\n'
        f"#define CXXRTL_MODULE p_{top.replace('_', '__')}\n#define STREAMS {', '.join(streams)}\n"
    )


def _compiled(folder: Path, core: str, simulator: str, bench: Mapping[str, Path]) -> Path:
    verilog = sources(folder, core)
    files = {name: folder / name for name in verilog} | dict(bench)
    builder = {"cxxrtl": _with_cxxrtl, "verilator": _with_verilator}[simulator]
    return cached_program(simulator, files, lambda work: builder(work, top_module(folder, core), verilog))


def _with_cxxrtl(work: Path, top: str, verilog: list[str]) -> Path:
    # Modules stay apart, so that each is compiled once however many instances it has.
    run_yosys(
        f"read_verilog -defer {' '.join(verilog)}; hierarchy -check -top {top}; "
        "setattr -mod -set keep_hierarchy 1 * *_ram_* %d; proc; flatten; opt_expr; opt_clean -purge; "
        "write_cxxrtl -g0 design.cpp",
        work,
    )
    runtime = yosys_folder() / "share/include/backends/cxxrtl/runtime"
    return compile_cpp(work, ["-std=c++17", "-O1", "-I", str(runtime), "bench.cpp"])


def _with_verilator(work: Path, top: str, verilog: list[str]) -> Path:
    remedy = "Install it (`apt install verilator`), or use the simulator `cxxrtl`."
    flags = (
        f"--cc --exe --build -j 2 --x-initial unique --top-module {top} -o bench -CFLAGS -DVERILATOR_BENCH"
    )
    # Its headers take longer to compile than a core does, so the core is one file. Its library is hardly run.
    make = "VM_PARALLEL_BUILDS=0 OPT_FAST=-O1 OPT_GLOBAL=-O0"
    run_tool(
        [find_tool(["verilator"], remedy), *flags.split(), "-MAKEFLAGS", make, *verilog, "bench.cpp"], work
    )
    return work / "obj_dir/bench"
