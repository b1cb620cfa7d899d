"""Writes the whole graph, its pieces and its quantized forms, and checks the first two against torch."""

from itertools import product
from pathlib import Path

import numpy as np
import onnx
import pandas as pd

from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.files import read_arrays, write_json
from trackfpga.core.graphs import Graphs
from trackfpga.methods.transformer.hls.layout import layout_of
from trackfpga.methods.transformer.onnx.graph import export, partition
from trackfpga.methods.transformer.onnx.runtime import events_of, quantized_statically, run_in_turn
from trackfpga.nn.model import Model, Segment

PIECES = ("before", "chip", "after")
TOLERANCE = 1e-3
STATIC_BITS = list(product((16, 8), repeat=2))
"""Of the activations and of the weights."""


def outputs(segment: Segment, sets: Graphs) -> np.ndarray:
    return run_in_turn([export(segment)], events_of(sets)).astype(np.float64)


def write(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    if hits is None:
        raise InputError("The back end onnx takes its test vectors from events. Give some hits.")
    segment = model.segments[0]
    hardware = model.design.hardware
    sets = model.graphs(hits)[0]
    whole = export(segment)
    layout = layout_of(segment.network.shape, hardware)
    layers = layout.layers
    graphs = {"model": whole} | partition(whole, layers)
    graphs |= {f"static_a{a}_w{w}": quantized_statically(whole, sets, a, w) for a, w in STATIC_BITS}
    for name, graph in graphs.items():
        onnx.save(graph, folder / f"{name}.onnx")
    memory = layout.memory | {"evidence": "model"}
    description = {
        "features": model.design.transformer.inputs,
        "pieces": [f"{name}.onnx" for name in PIECES],
    }
    cut = {"part": hardware.part, "chip_layers": [layers.start + 1, layers.stop], "chip_memory": memory}
    write_json(folder / "partition.json", description | cut)
    sets.save(folder / "events.npz")
    np.savez(folder / "expected.npz", outputs=segment.network.outputs(sets, segment.scaling))


def check(folder: Path, core: str, simulator: str) -> int:
    try:
        events = events_of(Graphs(**read_arrays(folder / "events.npz")))
        expected = read_arrays(folder / "expected.npz")["outputs"]
        whole, in_turn = (
            run_in_turn([onnx.load(folder / f"{name}.onnx") for name in names], events)
            for names in (["model"], PIECES)
        )
    except Exception as error:  # protobuf and onnxruntime have no common type
        raise InputError(
            f"{folder} is damaged ({str(error).strip()[:80]!r}). Run `trackfpga convert` again."
        ) from error
    for found, wanted, names in (
        (whole, expected, ("model.onnx", "torch")),
        (in_turn, whole, ("the pieces in turn", "model.onnx")),
    ):
        if found.shape != wanted.shape or not np.allclose(found, wanted, TOLERANCE, TOLERANCE):
            raise CheckError(
                f"{folder}: the outputs of {names[0]} differ from those of {names[1]} by over {TOLERANCE}."
            )
    return expected.size
