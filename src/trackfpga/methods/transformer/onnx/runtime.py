"""onnxruntime: running graphs, and its static quantization."""

import logging
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime

from trackfpga.core.graphs import Graphs
from trackfpga.methods.transformer.calibration import CALIBRATION_EVENTS
from trackfpga.methods.transformer.onnx.graph import INPUT


def events_of(sets: Graphs) -> list[np.ndarray]:
    return np.split(sets.nodes.astype(np.float32), sets.node_offsets[1:-1])


def run_in_turn(pieces: Sequence[onnx.ModelProto], events: Sequence[np.ndarray]) -> np.ndarray:
    """Take each event through each piece, and return all rows."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Fused 8-bit kernels saturate on some processors, which would make a figure depend on the machine.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    for piece in pieces:
        session = onnxruntime.InferenceSession(piece.SerializeToString(), options, ["CPUExecutionProvider"])
        events = [session.run(None, {piece.graph.input[0].name: rows})[0] for rows in events]
    return np.vstack(events)


def quantized_statically(
    whole: onnx.ModelProto, sets: Graphs, activation_bits: int, weight_bits: int
) -> onnx.ModelProto:
    """Apply `quantize_static` with its defaults, at 8 or 16 bits, calibrated on the first of `sets`."""
    from onnxruntime import quantization  # slow to import

    types = {8: quantization.QuantType.QInt8, 16: quantization.QuantType.QInt16}
    feeds = ({INPUT: rows} for rows in events_of(sets.head(CALIBRATION_EVENTS)))
    reader: Any = SimpleNamespace(get_next=partial(next, feeds, None))
    logging.disable(logging.WARNING)  # it advises a fusion of operators, on the root logger
    try:
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
            source = Path(folder, "float.onnx")
            result = Path(folder, "static.onnx")
            onnx.save(whole, source)
            quantization.quantize_static(
                source, result, reader, activation_type=types[activation_bits], weight_type=types[weight_bits]
            )
            return onnx.load(result)
    finally:
        logging.disable(logging.NOTSET)
