"""Plays hits to the online tracker's compiled bench. In a bundle it needs only NumPy.

    python3 player.py test PROGRAM
    python3 player.py event PROGRAM EVENT

`test` compares the answers to the test vectors with the fixed-point model's. `event` loads the registers,
plays `hits.csv` from the folder EVENT, and leaves `tracks.csv` there.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from trackfpga.hardware.bundle import packer

HERE = Path(__file__).parent
TRAFFIC = ("span", "offers", "writes", "resets", "stalls")
LONGEST_NS = 1e8


class Answer(NamedTuple):
    """All that the core gives."""

    cycles: np.ndarray
    """In which each track is taken."""
    tracks: np.ndarray
    """A row for each: its fields, and last `tuser`."""
    counters: dict[str, int]
    """At the end."""


class Mismatch(Exception):
    """The Verilog does not do what it must."""


def queued(cycle: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Return when hits come in that are due in these rising cycles. A layer's link carries one a cycle."""
    arrivals = np.empty_like(cycle)
    by_layer = np.argsort(layer.astype(np.uint8), kind="stable")
    for rows in np.split(by_layer, np.flatnonzero(np.diff(layer[by_layer])) + 1):
        turn = np.arange(len(rows))
        arrivals[rows] = np.maximum.accumulate(cycle[rows] - turn) + turn
    return arrivals


def play(
    run: Callable[[Path], str], output: packer.Stream, traffic: Mapping[str, Any], reads: Mapping[str, int]
) -> Answer:
    """`run` starts the bench in a folder, and returns what it prints. It ends by reading these addresses."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        for name, rows in {**traffic, "reads": list(reads.values())}.items():
            np.asarray(rows, np.int64).tofile(Path(folder, name))
        if broken := run(Path(folder)):
            raise Mismatch(broken)
        words = np.fromfile(Path(folder, "tracks"), np.int64).reshape(-1, output["record_bits"] // 32 + 2)
        read = np.fromfile(Path(folder, "answers"), np.int64).tolist()
    bits = np.unpackbits(words[:, 1:-1].astype("<u4").view(np.uint8), axis=1, bitorder="little")
    records = packer.from_bits(output, np.pad(bits, ((0, 0), (0, 8)))).records[:, 0]
    return Answer(words[:, 0], np.column_stack([records, words[:, -1]]), dict(zip(reads, read, strict=True)))


def difference_of(output: packer.Stream, given: Answer, expected: Answer) -> str:
    """Return the first difference in words, or nothing."""
    if not len(expected.cycles):
        return "the vectors hold no track, so nothing was checked"
    ours, theirs = (np.column_stack([own.cycles, own.tracks]) for own in (given, expected))
    names = ["cycle", *(field["name"] for field in output["fields"]), "tuser"]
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


class Bundle:
    """The folder that this file is copied to."""

    def __init__(self) -> None:
        described = json.loads((HERE / "fields.json").read_text(encoding="utf-8"))["online"]
        self.input, self.output = described["streams"]
        self.units = described["units"]
        self.constants = SimpleNamespace(**described["constants"])
        self.driver = runpy.run_path(str(HERE / "driver/online_registers.py"))

    def play(self, program: Path, traffic: Mapping[str, Any]) -> Answer:
        def run(folder: Path) -> str:
            return subprocess.check_output([program.resolve()], cwd=folder, text=True)

        counters = {name: self.driver["REGISTERS"][name][0] // 4 for name in self.driver["COUNTERS"]}
        return play(run, self.output, traffic, counters)

    def vectors(self, case: str) -> tuple[dict[str, np.ndarray], Answer]:
        folder = HERE / "bench/online" / case
        tables = {
            name: packer.read_table(folder / f"{name}.csv") for name in (*TRAFFIC, "tracks", "counters")
        }
        rows = {name: np.column_stack(list(own.values())).astype(np.int64) for name, own in tables.items()}
        counters = dict(zip(tables["counters"], rows.pop("counters").ravel().tolist(), strict=True))
        tracks = rows.pop("tracks")
        return rows, Answer(tracks[:, 0], tracks[:, 1:], counters)

    def traffic(self, tube_id: np.ndarray, ticks: np.ndarray) -> dict[str, Any]:
        """Write the registers, and then offer hits that are in the order of their times."""
        writes: list[tuple[int, int, int]] = []
        bus = SimpleNamespace(
            write=lambda offset, word: writes.append((1 + 2 * len(writes), offset // 4, word))
        )
        self.driver["Registers"](bus).load(HERE / "driver/registers.json")
        c = self.constants
        layer = np.searchsorted(c.first_tubes, tube_id, "right") - 1
        epoch = ticks[0] // c.ticks_a_cycle - writes[-1][0] - c.drain_cycles
        cycle = queued(ticks // c.ticks_a_cycle - epoch, layer)
        offers = np.column_stack(
            [cycle, layer, tube_id - np.take(c.first_tubes, layer), ticks % c.tick_period]
        )
        return {
            "span": [epoch, cycle.max() + c.drain_cycles],
            "offers": offers[np.argsort(cycle, kind="stable")],
            "writes": writes,
            "resets": [],
            "stalls": [],
        }

    def tracks(self, program: Path, hits: packer.Table) -> tuple[packer.Table, dict[str, int]]:
        """Return the tracks of a table of `tube_id` and `time`, and the counters."""
        c, tick_ns = self.constants, self.units["t0"]
        if not {"tube_id", "time"} <= hits.keys() or not len(hits["time"]):
            raise ValueError("hits.csv must have the columns tube_id and time, and a row")
        if not np.isin(hits["tube_id"], np.arange(c.tubes) + 1).all():
            raise ValueError(f"each `tube_id` must be from 1 to {c.tubes}")
        if not np.ptp(hits["time"]) < LONGEST_NS:
            raise ValueError(f"the times must be finite, and within {LONGEST_NS:g} ns of one another")
        order = np.lexsort((hits["tube_id"], hits["time"]))
        ticks = np.floor(hits["time"][order] / tick_ns).astype(np.int64)
        # A fresh core takes every tube to have fired at the time 0, so the hits are moved away from that.
        moved = c.start_ticks - ticks[0] // c.ticks_a_cycle * c.ticks_a_cycle
        traffic = self.traffic(hits["tube_id"][order].astype(np.int64), ticks + moved)
        answer = self.play(program, traffic)

        fields = dict(zip((own["name"] for own in self.output["fields"]), answer.tracks.T[:-1], strict=True))
        now = (answer.cycles + traffic["span"][0]) * c.ticks_a_cycle
        fields["t0"] = now - (now - fields["t0"]) % c.tick_period - moved
        table = {name: fields[name] * unit for name, unit in self.units.items()}
        for layer, first in enumerate(c.first_tubes, start=1):
            tube = fields[f"hit{layer}"] >> c.hit_time_bits
            table[f"tube{layer}"] = np.where(tube > 0, first + tube - 1, 0)
        return table | {"tuser": answer.tracks[:, -1]}, answer.counters


def run(job: str, program: Path, event: Path) -> None:
    bundle = Bundle()
    if job == "event":
        tracks, counters = bundle.tracks(program, packer.read_table(event / "hits.csv"))
        packer.write_table(event / "tracks.csv", tracks)
        print(f"{event / 'tracks.csv'} has {len(tracks['t0'])} tracks. The counters read {counters}.")
        return
    for case in ("steady", "stressed"):
        traffic, expected = bundle.vectors(case)
        if difference := difference_of(bundle.output, bundle.play(program, traffic), expected):
            raise Mismatch(difference)
        print(f"PASSED: {len(expected.cycles)} tracks of the {case} stream")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["test", "event"])
    parser.add_argument("program", type=Path)
    parser.add_argument("event", type=Path, nargs="?", default=HERE / "event/online")
    try:
        run(**vars(parser.parse_args()))
    except Mismatch as error:
        sys.exit(f"FAILED: {error}.")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"Error: {error}.\n")


if __name__ == "__main__":
    main()
