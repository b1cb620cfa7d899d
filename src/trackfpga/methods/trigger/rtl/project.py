"""Writes the trigger's bundle, and streams events through its simulated Verilog."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Frames
from trackfpga.core.templating import render
from trackfpga.detectors.panda.geometry import LAYER, VERTICAL_LAYERS
from trackfpga.hardware import rtl
from trackfpga.hardware.bench import STALL_PERCENT, Outcome, run_bench
from trackfpga.hardware.rtl.project import TRIGGER, write_files
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import ISO_BITS, TUBE_BITS, WORD_BITS, read_out
from trackfpga.methods.trigger.rtl.design import Design
from trackfpga.methods.trigger.rtl.words import answer, pack
from trackfpga.nn.model import Model

HERE = Path(__file__).parent
READOUT = ["event_id", "hit_id", "layer", "tube", "drift", "word"]
CORNERS = 40
"""So many corner cases come before the events in the test vectors."""


def write(model: Model, folder: Path, hits: pd.DataFrame | None = None) -> None:
    """Write the sources and the benches. With `hits`, their events and some corner cases are the vectors."""
    design, hardware = Design(model.fixed(FixedTrigger), model.threshold(0)), model.design.hardware
    vectors, lengths = rtl.vectors_folder(folder, TRIGGER), (1, 1)
    if hits is not None:
        lowest, corners = min(hits.event_id.min(), 0), corner_events(design.frames)
        readout = pd.concat(
            [corners.assign(event_id=corners.event_id + lowest), read_out(hits, design.frames)[READOUT]]
        )
        lengths = write_vectors(
            model, readout, np.union1d(np.arange(-CORNERS, 0) + lowest, hits.event_id), vectors
        )
    layers = [
        {"number": n, "layer_id": VERTICAL_LAYERS[n - 1], "tubes": LAYER.columns[VERTICAL_LAYERS[n - 1] - 1]}
        for n in design.layers
    ]
    files = {
        f"src/{TRIGGER}_core.v": render(HERE / "templates/core.v.j2", c=design),
        f"src/{TRIGGER}_lanes.v": "\n".join(
            lane.verilog for block in design.lanes.values() for lane in block.values()
        ),
        f"bench/{TRIGGER}/device.h": render(HERE / "templates/device.h.j2", c=design),
        f"bench/{TRIGGER}/testbench.v": render(HERE / "templates/testbench.v.j2", c=design, lengths=lengths),
        "README.md": render(HERE / "templates/README.md.j2", c=design, layers=layers, hardware=hardware),
    }
    write_files(folder, files, [TRIGGER], hardware)
    shutil.copyfile(HERE / "bench.cpp", folder / "bench/bench.cpp")


def write_vectors(model: Model, readout: pd.DataFrame, events: np.ndarray, folder: Path) -> tuple[int, int]:
    """Write the words of `events` and the integer model's answer, and return how many there are of each."""
    fixed = model.fixed(FixedTrigger)
    readout = readout.sort_values(["event_id", "layer", "word"], ignore_index=True)
    streams = {
        "hits": pack(readout, events, fixed.frames),
        "labels": answer(readout, events, fixed, model.threshold(0)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, stream in streams.items():
        (folder / f"{name}.hex").write_text(stream.to_hex())
    np.savetxt(folder / "events.txt", events, "%d")
    return len(streams["hits"].last), len(streams["labels"].last)


@contextmanager
def simulator(model: Model) -> Iterator[Path]:
    """Yield the compiled bench of a model's Verilog."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        write(model, Path(folder))
        yield rtl.build(Path(folder), TRIGGER, model.design.hardware.simulator)


def run_events(
    program: Path,
    model: Model,
    readout: pd.DataFrame,
    events: np.ndarray,
    *,
    stall_percent: int = STALL_PERCENT,
) -> Outcome:
    """Stream events through the bench. Any bit that differs from the integer model is a `CheckError`."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as vectors:
        write_vectors(model, readout, events, Path(vectors))
        return run_bench(program, Path(vectors), f"rtl, {TRIGGER}", stall_percent=stall_percent)


def crowded_event(
    frames: Frames, event_id: int, hits: int, tubes: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Return a readout with `hits` in every layer, among the `tubes` at its middle, so that edges abound."""
    layer = np.repeat(frames.layers, hits)
    middle = LAYER.columns[VERTICAL_LAYERS[layer - 1] - 1] // 2
    tube = np.sort(rng.integers(tubes, size=(len(frames.layers), hits))).ravel() + middle - tubes // 2
    columns = {
        "layer": layer,
        "tube": tube % 2**TUBE_BITS,
        "drift": rng.integers(2**ISO_BITS, size=len(layer)),
    }
    word = np.tile(np.arange(hits), len(frames.layers))
    return pd.DataFrame({"event_id": event_id, "hit_id": np.arange(len(layer)), **columns, "word": word})


def corner_events(frames: Frames) -> pd.DataFrame:
    """Return events -1, -2, ...: empty, single, full and overfull, with repeats and unknown tubes."""
    rng, slots = np.random.default_rng(0), frames.slots
    shapes = [
        (0, 1),
        (0, 1),
        (1, 1),
        (slots, 3 * slots),
        (0, 1),
        (slots + 1, 40),
        (slots, 2),
        (2**WORD_BITS + 6, 3),
        (2**WORD_BITS, 200),
        (2**WORD_BITS - 1, 1),
        (1, 2),
        (slots, 2**TUBE_BITS),
    ]
    events = pd.concat([crowded_event(frames, -1 - n, *shapes[n % len(shapes)], rng) for n in range(CORNERS)])
    # In the second half, each layer of an event stops at a word of its own.
    lengths = rng.integers(2 * slots, size=(CORNERS + 1, frames.layers[-1] + 1))
    return events[
        (events.event_id >= -CORNERS // 2) | (events.word < lengths[-events.event_id, events.layer])
    ]
