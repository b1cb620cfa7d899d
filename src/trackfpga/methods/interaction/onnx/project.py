"""Writes each segment's graph with test vectors, and runs it in onnxruntime."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.files import read_arrays
from trackfpga.core.graphs import Graphs
from trackfpga.core.logistic import expit
from trackfpga.methods.interaction.float_vectors import compare, float_vectors
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.onnx.graph import export
from trackfpga.nn.model import Model, Segment


def scores(segment: Segment, graphs: Graphs) -> np.ndarray:
    segment.scaling.require_fit(graphs)
    return _run(_serialized(segment), graphs)


def _serialized(segment: Segment) -> bytes:
    return export(FloatNetwork.of(segment.network, segment.scaling)).SerializeToString()


def _run(content: bytes, graphs: Graphs) -> np.ndarray:
    if not len(graphs.edges):
        return np.empty(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    given = {
        "x": graphs.nodes.astype(np.float32),
        "edge_index": graphs.edge_index.astype(np.int64),
        "edge_attr": graphs.edges.astype(np.float32),
    }
    return expit(session.run(None, {own.name: given[own.name] for own in session.get_inputs()})[0])


def write(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    for number, vectors in float_vectors(model, hits).items():
        segment = model.segments[number]
        (own := folder / f"segment{number}").mkdir(exist_ok=True)
        (own / "model.onnx").write_bytes(_serialized(segment))
        vectors.save(own / "graphs.npz")
        np.savez(own / "expected.npz", scores=segment.scores(vectors))


def check(folder: Path, core: str, simulator: str) -> int:
    own = folder / core
    try:
        graphs = Graphs(**read_arrays(own / "graphs.npz"))
        found = _run((own / "model.onnx").read_bytes(), graphs)
    except Exception as error:  # onnxruntime has no common type
        raise InputError(f"{own} is damaged. Run `trackfpga convert` again.") from error
    return compare(own, graphs, found)
