"""Runs traffic through the Verilog, and compares all that it answers with the fixed-point model."""

import tempfile
from pathlib import Path

import numpy as np

from trackfpga.core.errors import CheckError
from trackfpga.core.tools import find_tool, run_tool
from trackfpga.hardware.building import cached_program
from trackfpga.hardware.rtl.bench import REMEDY
from trackfpga.hardware.rtl.project import sources
from trackfpga.methods.online.registers import NAME, REGISTERS
from trackfpga.methods.online.rtl.words import TRACKS
from trackfpga.methods.online.running import Answer
from trackfpga.methods.online.traffic import Traffic

VERILATOR = (
    f"--cc --exe --x-initial unique --top-module {NAME}_core -o bench "
    "--output-split 10000000 --output-split-cfuncs 1000 lanes.vlt"
)
# The C++ is compiled as two files, since each would else spend seconds on the same headers.
MAKE = (
    f"-j 2 -C obj_dir -f V{NAME}_core.mk OPT_FAST=-O1 VM_PARALLEL_BUILDS=1 "
    "VM_CLASSES_FAST=fast VM_CLASSES_SLOW=slow VM_SUPPORT_FAST= VM_SUPPORT_SLOW="
)


def build(folder: Path) -> Path:
    """Return the bench, compiled with the Verilog in `folder` as it is now."""
    verilog = sources(folder, NAME)

    def compile_in(work: Path) -> Path:
        remedy = "Install it (`apt install verilator`): the online tracker is too large for `cxxrtl`."
        run_tool([find_tool(["verilator"], remedy), *VERILATOR.split(), *verilog, "bench.cpp"], work)
        written = sorted(path.name for path in work.glob("obj_dir/V*.cpp"))
        for part in ("fast", "slow"):
            own = [name for name in written if name.endswith(("Slow.cpp", "Syms.cpp")) == (part == "slow")]
            (work / f"obj_dir/{part}.cpp").write_text("".join(f'#include "{name}"\n' for name in own))
        run_tool([find_tool(["make"], "Install it (`apt install make`)."), *MAKE.split()], work)
        return work / "obj_dir/bench"

    files = {name: folder / name for name in verilog}
    files |= {name: Path(__file__).with_name(name) for name in ("bench.cpp", "lanes.vlt")}
    return cached_program(VERILATOR + MAKE, files, compile_in)


def run_verilog(program: Path, traffic: Traffic) -> Answer:
    """At the end, the counters are read over the bus, and each setting must read as it was last written."""
    readable = [own for own in REGISTERS.registers if "r" in own.access]
    files = {
        "span": [traffic.epoch, traffic.cycles],
        "offers": np.column_stack(traffic.offers),
        "writes": traffic.writes,
        "resets": traffic.resets,
        "stalls": traffic.stalls,
        "reads": [REGISTERS.addresses[own.name] for own in readable],
    }
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        for name, rows in files.items():
            np.asarray(rows, np.int64).tofile(Path(folder, name))
        if broken := run_tool([str(program)], Path(folder), "The bench"):
            raise CheckError(f"rtl, {NAME}: {broken}.\n{REMEDY}")
        words = np.fromfile(Path(folder, "tracks"), np.int64).reshape(-1, TRACKS.record_bits // 32 + 2)
        answers = dict(zip(readable, np.fromfile(Path(folder, "answers"), np.int64).tolist(), strict=True))
    last_written = dict(traffic.writes[:, 1:].tolist())
    for register, word in answers.items():
        if word != (written := last_written.get(REGISTERS.addresses[register.name], word)):
            raise CheckError(
                f"rtl, {NAME}: {register.name} reads {word}, and was set to {written}.\n{REMEDY}"
            )
    bits = np.unpackbits(words[:, 1:-1].astype("<u4").view(np.uint8), axis=1, bitorder="little")
    records = TRACKS.unpack(np.pad(bits, ((0, 0), (0, 8)))).records[:, 0]
    counters = {own.name: word for own, word in answers.items() if own.kind == "counter"}
    return Answer(words[:, 0], np.column_stack([records, words[:, -1]]), counters)


def require_equal(given: Answer, expected: Answer) -> int:
    """Return how many tracks were compared. Any difference, even of a cycle, is a `CheckError`."""
    if not len(expected.cycles):
        raise CheckError(f"rtl, {NAME}: the vectors hold no track, so nothing was checked.")
    if difference := difference_of(given, expected):
        raise CheckError(f"rtl, {NAME}: {difference}.\n{REMEDY}")
    return len(expected.cycles)


def difference_of(given: Answer, expected: Answer) -> str:
    """Return the first difference in words, or nothing."""
    ours, theirs = (np.column_stack([own.cycles, own.tracks]) for own in (given, expected))
    names = ["cycle", *(field.name for field in TRACKS.fields), "tuser"]
    both = min(len(ours), len(theirs))
    for row, column in np.argwhere(ours[:both] != theirs[:both])[:1]:
        return (
            f"track {row} has the {names[column]} {ours[row, column]}, but {theirs[row, column]} is expected"
        )
    if len(ours) != len(theirs):
        return f"{len(ours)} tracks come out, but {len(theirs)} are expected"
    for name, count in expected.counters.items():
        if given.counters[name] != count:
            return f"the counter {name} reads {given.counters[name]}, but {count} is expected"
    return ""
