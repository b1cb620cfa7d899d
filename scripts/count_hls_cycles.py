"""Count the cycles of `hls` cores from their C++, at 49 nodes and 98 edges. No vendor tool is involved.

Each pipelined loop is made to print its trips, and each FIFO its accesses. For a streaming core, that trace
is then replayed with the FIFOs' declared depths: a trip takes a cycle, and waits for its words and for room.
"""

import re
import subprocess
import tempfile
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

from trackfpga import load_model
from trackfpga.core.graphs import Capacity
from trackfpga.hardware import hls
from trackfpga.hardware.building import compile_cpp
from trackfpga.hardware.cycles import STREAMED_ITEMS
from trackfpga.methods.interaction.core import GraphCore
from trackfpga.methods.interaction.hls import project
from trackfpga.methods.interaction.vectors import random_graphs, write_vectors
from trackfpga.report.quantities import cycles

THESIS_SIZE = {"hardware.max_nodes": 49, "hardware.max_edges": 98}
DESIGNS = {
    "`stream`, as shipped": {},
    "`stream`, 7 lanes": {"hardware.lanes": 7},
    "`dataflow`": {"hardware.hls.style": "dataflow"},
    "`dataflow`, no spare capacity": {"hardware.hls.style": "dataflow"} | THESIS_SIZE,
}
PROBES = r"""
#include <cstdio>
#include <deque>
#define X_HLS_STREAM_SIM_H
namespace hls {
template <class T> struct stream {
    std::deque<T> words;
    stream(const char * = "") {}
    bool empty() { return words.empty(); }
    void write(const T &word) { std::printf("write\t%p\n", (void *)this); words.push_back(word); }
    T read() {
        std::printf("read\t%p\n", (void *)this);
        const T word = words.at(0);
        words.pop_front();
        return word;
    }
};
}
template <class T> void declare(hls::stream<T> &fifo, int depth) {
    std::printf("fifo\t%p\t%d\n", (void *)&fifo, depth);
}
template <class T, int N> void declare(T (&fifos)[N], int depth) {
    for (T &fifo : fifos) declare(fifo, depth);
}
#define TRIP(rows, interval) \
    std::printf("trip\t%s\t%d\t%u\t%u\n", __PRETTY_FUNCTION__, __LINE__, rows, interval);
#define CALL(call) std::printf("call\t%d\n", __LINE__); call std::puts("return");
"""
PIPELINED_LOOP = re.compile(
    r"((?:for|while) \(.*\{\n)(?: *#pragma HLS UNROLL factor=(\S+)\n)? *#pragma HLS PIPELINE(?: II=(\S+))?"
)


@dataclass
class Trip:
    cycles: int = 1
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)


class Trace(NamedTuple):
    processes: dict[str, list[list[Trip]]]
    """By the line of the top function that calls it: its trips for each graph."""
    depths: dict[str, int]
    """Of each FIFO. A port has none."""


def instrumented(text: str) -> str:
    text = PIPELINED_LOOP.sub(lambda loop: f"{loop[1]}TRIP({loop[2] or 1}, {loop[3] or 1})", text)
    text = re.sub(r"#pragma HLS STREAM variable=(\w+) depth=(\d+)", r"declare(\1, \2);", text)
    return re.sub(r"(?m)^    (nnet::[\w:]+<\w+>\(.*\);)", r"CALL(\1)", text)


def traced(core: GraphCore, sizes: list[Capacity], edit: Callable[[str], str] = str) -> Trace:
    """Run the core's own bench on random graphs of these sizes, so that their logits are checked too.

    `edit` may first change the text of the sources.
    """
    with tempfile.TemporaryDirectory() as name:
        project.write([core], Path(name))
        folder = Path(name, core.name)
        write_vectors(core.fixed, random_graphs(core.fixed, sizes), folder / "tb_data")
        top = hls.top_name(core)
        for path in (folder / f"firmware/{top}.cpp", *folder.glob("firmware/nnet_utils/nnet_[gm]*.h")):
            path.write_text(instrumented(edit(path.read_text())))
        (folder / "probes.h").write_text(PROBES)
        sources = ["-include", "probes.h", "-include", f"firmware/{top}.cpp", f"{top}_test.cpp"]
        bench = compile_cpp(folder, ["-std=c++14", "-Ifirmware/ap_types", *sources])
        printed = subprocess.run([bench], cwd=folder, check=True, capture_output=True, text=True).stdout
    trace = _parsed(printed)
    # The bench sends graphs beyond the capacity first.
    return trace._replace(processes={name: own[-len(sizes) :] for name, own in trace.processes.items()})


def _parsed(printed: str) -> Trace:
    trace = Trace(defaultdict(list), {})
    trips: list[Trip] = []
    rows: Counter[str] = Counter()
    for kind, *values in (line.split("\t") for line in printed.splitlines()):
        if kind == "fifo":
            trace.depths[values[0]] = int(values[1])
        elif kind == "call":
            trips = [Trip(cycles=0)]  # for what precedes the first loop
            rows.clear()
            trace.processes[values[0]].append(trips)
        elif kind == "return":
            trips = []
        elif kind == "trip":
            function, line, at_once, interval = values
            if rows[function + line] % int(at_once) == 0:
                trips.append(Trip(int(interval)))
            rows[function + line] += 1
        elif kind in ("read", "write") and trips:
            accessed = getattr(trips[-1], f"{kind}s")
            if values[0] in accessed:
                raise RuntimeError("a loop is not pipelined, or uses a FIFO twice in one trip")
            accessed.append(values[0])
    return trace


def busiest(trace: Trace, graph: int = -1) -> int:
    """Return the most cycles that a process spends in its loops on one graph."""
    return max(sum(trip.cycles for trip in graphs[graph]) for graphs in trace.processes.values())


def replayed(trace: Trace, depth: int = 1) -> list[int]:
    """Return the cycle in which each graph is out. A deadlock is a `RuntimeError`.

    A trip's words arrive `depth` cycles after it starts, and a process waits that long between two graphs.
    """
    waiting = [
        deque((trip, trip is trips[-1]) for trips in graphs for trip in trips)
        for graphs in trace.processes.values()
    ]
    fifos: dict[str, deque[int]] = {name: deque() for name in trace.depths}
    free = [0] * len(waiting)
    ends = []
    cycle = last_trip = 0
    while waiting[-1]:
        for process, trips in reversed(list(enumerate(waiting))):
            while trips and free[process] <= cycle:
                trip, is_last = trips[0]
                reads, writes = ([name for name in own if name in fifos] for own in (trip.reads, trip.writes))
                if not all(fifos[name] and fifos[name][0] <= cycle for name in reads):
                    break
                if any(sum(at <= cycle for at in fifos[name]) >= trace.depths[name] for name in writes):
                    break
                for name in reads:
                    fifos[name].popleft()
                for name in writes:
                    fifos[name].append(cycle + depth)
                trips.popleft()
                free[process] = cycle + trip.cycles + (depth - 1) * is_last
                last_trip = cycle
                if is_last and trips is waiting[-1]:
                    ends.append(cycle + depth)
        cycle += 1
        if cycle > last_trip + 1000:
            raise RuntimeError(f"deadlock after {len(ends)} graphs")
    return ends


def main() -> None:
    rows = []
    for name, settings in DESIGNS.items():
        core = GraphCore(load_model("panda-thesis").with_settings(settings), 1)
        trace = traced(core, [core.timed_graph] * STREAMED_ITEMS)
        row = [name, core.capacity.nodes, core.capacity.edges, busiest(trace)]
        if trace.depths:
            ends, deep = replayed(trace), replayed(trace, depth=8)
            counts = ends[-1] - ends[-2], ends[0], deep[-1] - deep[-2]
            row += [cycles(count, core.hardware.clock_ns) for count in counts]
        rows.append([*row, *[""] * (7 - len(row)), "model"])
    names = [
        "style",
        "most nodes",
        "most edges",
        "most trips",
        "II",
        "latency",
        "II if a trip takes 8 cycles",
        "source",
    ]
    print(tabulate(rows, names, tablefmt="github"))


if __name__ == "__main__":
    main()
