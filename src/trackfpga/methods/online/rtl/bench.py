"""Runs traffic through the Verilog, and compares all that it answers with the fixed-point model."""

from pathlib import Path

import numpy as np

from trackfpga.core.errors import CheckError
from trackfpga.core.tools import find_tool, run_tool
from trackfpga.hardware.building import cached_program
from trackfpga.hardware.rtl.bench import REMEDY
from trackfpga.hardware.rtl.project import sources, top_module
from trackfpga.methods.online.registers import NAME, REGISTERS
from trackfpga.methods.online.rtl import player
from trackfpga.methods.online.rtl.player import Answer
from trackfpga.methods.online.rtl.words import TRACKS
from trackfpga.methods.online.traffic import Traffic

BENCH_FILES = {
    f"bench/{name}": Path(__file__).with_name(name) for name in ("bench.mk", "bench.cpp", "lanes.vlt")
}
PROGRAM = f"build/{NAME}/bench"


def build(folder: Path) -> Path:
    """Return the bench, compiled as a bundle does it, with the Verilog in `folder` as it is now."""

    def compile_in(work: Path) -> Path:
        remedy = "Install it (`apt install verilator`): the online tracker is too large for `cxxrtl`."
        find_tool(["verilator"], remedy)
        make = find_tool(["make"], "Install it (`apt install make`).")
        run_tool([make, "-f", "bench/bench.mk", PROGRAM, f"TOP={top_module(work, NAME)}"], work)
        return work / PROGRAM

    return cached_program(
        "make", {name: folder / name for name in sources(folder, NAME)} | BENCH_FILES, compile_in
    )


def tables_of(traffic: Traffic) -> dict[str, np.ndarray]:
    span = np.array([[traffic.epoch, traffic.cycles]])
    tables = span, np.column_stack(traffic.offers), traffic.writes, traffic.resets, traffic.stalls
    return dict(zip(player.TRAFFIC, tables, strict=True))


def run_verilog(program: Path, traffic: Traffic) -> Answer:
    """At the end, the counters are read over the bus, and each setting must read as it was last written."""

    def run(folder: Path) -> str:
        return run_tool([str(program)], folder, "The bench")

    reads = {own.name: REGISTERS.addresses[own.name] for own in REGISTERS.registers if "r" in own.access}
    try:
        answer = player.play(run, TRACKS.model_dump(), tables_of(traffic), reads)
    except player.Mismatch as error:
        raise CheckError(f"rtl, {NAME}: {error}.\n{REMEDY}") from error
    last_written = dict(traffic.writes[:, 1:].tolist())
    for name, word in answer.counters.items():
        if word != (written := last_written.get(reads[name], word)):
            raise CheckError(f"rtl, {NAME}: {name} reads {word}, and was set to {written}.\n{REMEDY}")
    counters = {name: word for name, word in answer.counters.items() if REGISTERS[name].kind == "counter"}
    return answer._replace(counters=counters)


def require_equal(given: Answer, expected: Answer) -> int:
    """Return how many tracks were compared. Any difference, even of a cycle, is a `CheckError`."""
    if difference := player.difference_of(TRACKS.model_dump(), given, expected):
        raise CheckError(f"rtl, {NAME}: {difference}.\n{REMEDY}")
    return len(expected.cycles)
