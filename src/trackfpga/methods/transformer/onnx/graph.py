"""The encoder as plain ONNX operators. It takes one event of any size, so it needs no padding."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from trackfpga.nn.model import Segment

OPSET = 21
"""The first that quantizes to 16 bits."""
INPUT, OUTPUT = "hits", "outputs"


def state(layer: int) -> str:
    """Name the tensor that enters a layer, counted from 0. The graph can be cut at each."""
    return f"states{layer}"


def export(segment: Segment) -> onnx.ModelProto:
    """The graph takes unscaled features, and gives what `Encoder.outputs` does."""
    shape = segment.network.shape
    scaling = segment.scaling
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []
    weights = {name: value.numpy() for name, value in segment.network.state_dict().items()}

    def call(operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value, np.int64 if operator == "Reshape" else np.float32)
                value = f"constant{len(constants)}"
                constants.append(numpy_helper.from_array(array, value))
            names.append(value)
        name = name or f"{operator.lower()}{len(nodes)}"
        nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return name

    def pair(prefix: str) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{prefix}weight"], weights[f"{prefix}bias"]

    def linear(rows: str, matrix: np.ndarray, bias: np.ndarray, name: str = "") -> str:
        return call("Gemm", rows, matrix, bias, name=name, transB=1)

    def by_head(rows: str, order: list[int]) -> str:
        return call(
            "Transpose", call("Reshape", rows, [0, shape.heads, shape.width // shape.heads]), perm=order
        )

    scaled = call("Div", call("Sub", INPUT, scaling.node_centre), scaling.node_unit)
    states = linear(scaled, *pair("input_layer."), state(0))
    for number in range(shape.layers):
        own = f"encoder.layers.{number}."
        matrices, biases = (np.split(part, 3) for part in pair(f"{own}self_attn.in_proj_"))
        factors = (shape.width / shape.heads) ** -0.5, 1, 1
        query, key, value = (
            linear(states, m * f, b * f) for m, b, f in zip(matrices, biases, factors, strict=True)
        )
        attention = call("Softmax", call("MatMul", by_head(query, [1, 0, 2]), by_head(key, [1, 2, 0])))
        mixed = call("Transpose", call("MatMul", attention, by_head(value, [1, 0, 2])), perm=[1, 0, 2])
        change = linear(call("Reshape", mixed, [0, shape.width]), *pair(f"{own}self_attn.out_proj."))
        states = call("LayerNormalization", call("Add", states, change), *pair(f"{own}norm1."))
        change = linear(call("Relu", linear(states, *pair(f"{own}linear1."))), *pair(f"{own}linear2."))
        states = call(
            "LayerNormalization", call("Add", states, change), *pair(f"{own}norm2."), name=state(number + 1)
        )
    matrix, bias = pair("decoder.")
    if not shape.borders:
        matrix, bias = matrix * np.array(shape.unit)[:, None], bias * shape.unit + shape.centre
    linear(states, matrix, bias, OUTPUT)

    def rows(name: str, width: int) -> Any:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["hits", width])

    cuts = [rows(state(number), shape.width) for number in range(shape.layers + 1)]
    ends = [rows(INPUT, shape.features)], [rows(OUTPUT, shape.outputs)]
    graph = helper.make_graph(nodes, "encoder", *ends, constants, value_info=cuts)
    return helper.make_model_gen_version(
        graph, opset_imports=[helper.make_opsetid("", OPSET)], producer_name="trackfpga"
    )


def partition(whole: onnx.ModelProto, layers: range) -> dict[str, onnx.ModelProto]:
    """Return the pieces that run before the chip, on it, and after it."""
    cuts = (INPUT, state(layers.start), state(layers.stop), OUTPUT)
    cutter = onnx.utils.Extractor(whole)
    return {
        name: cutter.extract_model([cuts[n]], [cuts[n + 1]])
        for n, name in enumerate(("before", "chip", "after"))
    }
