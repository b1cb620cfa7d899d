"""Writes the trigger's bundle, and streams events through its simulated Verilog."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Frames
from trackfpga.core.templating import render
from trackfpga.detectors.panda.geometry import LAYER, VERTICAL_LAYERS
from trackfpga.hardware.bench import STALL_PERCENT
from trackfpga.hardware.rtl.bench import Bench, Streamed, damaged
from trackfpga.hardware.rtl.project import read_field_map, vectors_folder, write_cores
from trackfpga.hardware.rtl.simulation import build
from trackfpga.hardware.rtl.streams import FieldMap, Words
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import ISO_BITS, TUBE_BITS, WORD_BITS, read_out
from trackfpga.methods.trigger.rtl.design import Trigger
from trackfpga.methods.trigger.rtl.words import NAME, hit_words, label_words
from trackfpga.nn.model import Model

HERE = Path(__file__).parent
READOUT = ["event_id", "hit_id", "layer", "tube", "drift", "word"]
VECTOR_FILES = ("hits.hex", "labels.hex")
CORNERS = 40
"""So many corner cases come before the events in the test vectors."""


def write(model: Model, folder: Path, hits: pd.DataFrame | None = None) -> None:
    """Write the sources, with corner cases and the events of `hits` as test vectors."""
    hardware = model.design.hardware
    design = Trigger(model.fixed(FixedTrigger), model.threshold(0), hardware)
    files = {}
    readout = corner_events(design.frames)
    events = np.arange(-CORNERS, 0)
    if hits is not None:
        lowest = min(hits.event_id.min(), 0)
        corners = readout.assign(event_id=readout.event_id + lowest)
        readout = pd.concat([corners, read_out(hits, design.frames)[READOUT]])
        events = np.union1d(events + lowest, hits.event_id)
    vectors = _vectors(design.field_map, model, readout, events)
    for name, stream, words in zip(VECTOR_FILES, design.field_map.streams, vectors, strict=True):
        files[name] = stream.to_hex(words)
    files["events.txt"] = "".join(f"{event}\n" for event in events)
    files = {(vectors_folder(Path(), NAME) / name).as_posix(): text for name, text in files.items()}
    layer_ids = VERTICAL_LAYERS[np.array(design.frames.layers) - 1]
    geometry = {"layer_ids": layer_ids, "tubes": LAYER.columns[layer_ids - 1]}
    files["README.md"] = render(HERE / "README.md.j2", c=design, **geometry)
    write_cores(folder, [design], hardware, files)


def _vectors(
    fields: FieldMap, model: Model, readout: pd.DataFrame, events: np.ndarray
) -> tuple[Words, Words]:
    """Return the words of `events`, and the fixed-point model's answer."""
    fixed = model.fixed(FixedTrigger)
    readout = readout.sort_values(["event_id", "layer", "word"], ignore_index=True)
    hits = hit_words(fields.streams[0], readout, events, fixed.frames)
    return hits, label_words(fields, readout, events, fixed)


def simulator(model: Model) -> Bench:
    """Return the compiled bench of a model's Verilog."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        write(model, Path(folder))
        return build(Path(folder), read_field_map(Path(folder), NAME), model.design.hardware.simulator)


def run_events(
    bench: Bench, model: Model, readout: pd.DataFrame, events: np.ndarray, stall_percent: int = STALL_PERCENT
) -> Streamed:
    """Stream events through the bench. Any bit that differs from the fixed-point model is a `CheckError`."""
    return _stream(bench, *_vectors(bench.field_map, model, readout, events), events, stall_percent)


def run_vectors(bench: Bench, folder: Path, stall_percent: int = STALL_PERCENT) -> Streamed:
    """Likewise the vectors that `write` left in `folder`."""
    vectors = []
    try:
        for name, stream in zip(VECTOR_FILES, bench.field_map.streams, strict=True):
            vectors.append(stream.inside.from_hex((path := folder / name).read_text()))
        events = np.array((path := folder / "events.txt").read_text().split(), np.int64)
    except (OSError, ValueError) as error:
        raise damaged(path) from error
    for name, words in zip(VECTOR_FILES, vectors, strict=True):
        if words.last.sum() != len(events):
            raise damaged(folder / name)
    return _stream(bench, vectors[0], vectors[1], events, stall_percent)


def _stream(bench: Bench, hits: Words, labels: Words, events: np.ndarray, stall_percent: int) -> Streamed:
    s_hits, m_labels = bench.field_map.streams
    # All of an empty record but `valid` must be ignored.
    empty = s_hits.column(hits, "valid") == 0
    hits.records[empty] = np.random.default_rng(0).integers(1 << TUBE_BITS, size=hits.records[empty].shape)
    s_hits.column(hits, "valid")[empty] = 0

    def name_of(word: int, lane: int) -> str:
        event = labels.packet[word]
        layer = bench.field_map.constants["first_layer"] + lane
        return f"event {events[event]}, slot {word - labels.starts[event]}, layer {layer}"

    expected = labels._replace(keep=m_labels.column(labels, "valid") > 0)
    return bench.run([hits], expected, name_of, stall_percent)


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
