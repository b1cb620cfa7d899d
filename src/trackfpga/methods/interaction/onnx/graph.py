"""The graph takes `x`, `edge_index` and any `edge_attr` of one graph or a batch, and gives `logits`."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.program import AGGREGATIONS, ENDS, Operand, Operation

OPSET = 18
IR_VERSION = 8
OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "sigmoid": "Sigmoid", "tanh": "Tanh"}


def export(network: FloatNetwork) -> onnx.ModelProto:
    """The features are unscaled: their scaling is part of the graph."""
    program = network.program
    graph = _Graph(network)
    graph.nodes.append(
        helper.make_node("Squeeze", [graph.tensors[program.logit], graph.integers([1])], ["logits"])
    )
    inputs = [
        helper.make_tensor_value_info("x", TensorProto.FLOAT, ["nodes", program.node_features]),
        helper.make_tensor_value_info("edge_index", TensorProto.INT64, [2, "edges"]),
        helper.make_tensor_value_info("edge_attr", TensorProto.FLOAT, ["edges", program.edge_features]),
    ]
    output = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["edges"])
    whole = helper.make_graph(
        graph.nodes, "edges", inputs[: 2 + bool(program.edge_features)], [output], graph.constants
    )
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)


class _Graph:
    def __init__(self, network: FloatNetwork) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.layers = network.layers
        scaling = network.scaling
        self.ends = {
            end: self.add("Gather", "edge_index", self.integers(row)) for row, end in enumerate(ENDS)
        }
        centred = self.add("Sub", "x", self.floats(scaling.node_centre))
        self.tensors = {"nodes": self.add("Div", centred, self.floats(scaling.node_unit))}
        if scaling.edge_unit:
            self.tensors["edges"] = self.add("Div", "edge_attr", self.floats(scaling.edge_unit))
        for own in network.program.operations:
            self.tensors[own.name] = self._operate(own, *map(self._read, own.operands))

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def floats(self, values: Any, dtype: type = np.float32) -> str:
        self.constants.append(
            numpy_helper.from_array(np.array(values, dtype), f"constant{len(self.constants)}")
        )
        return self.constants[-1].name

    def integers(self, values: Any) -> str:
        return self.floats(values, np.int64)

    def _read(self, operand: Operand) -> str:
        parts = []
        for tensor, first, stop, end in operand:
            part = self.add("Slice", self.tensors[tensor], *map(self.integers, ([first], [stop], [1])))
            parts.append(self.add("Gather", part, self.ends[end]) if end else part)
        return self.add("Concat", *parts, axis=1)

    def _operate(self, own: Operation, *operands: str) -> str:
        if own.kind == "dense":
            matrix = self.layers[own.name]
            result = self.add(
                "Gemm", *operands, self.floats(matrix[:, :-1]), self.floats(matrix[:, -1]), transB=1
            )
            return self.add("Relu", result) if own.relu else result
        if own.kind == "normalize":
            return self.add(
                "LayerNormalization", *operands, self.floats(np.ones(own.width)), epsilon=own.epsilon
            )
        if own.kind in AGGREGATIONS:
            return self._aggregate(own, *operands)
        return self.add(OPERATORS[own.kind], *operands)

    def _aggregate(self, own: Operation, messages: str) -> str:
        rows = self.add("Shape", messages)
        index = self.add("Expand", self.add("Unsqueeze", self.ends[own.end], self.integers([1])), rows)
        shape = self.add("Concat", self.add("Shape", "x", end=1), self.integers([own.width]), axis=0)

        def collected(values: str, start: float, reduction: str) -> str:
            empty = self.add("Expand", self.floats(start), shape)
            return self.add("ScatterElements", empty, index, values, reduction=reduction)

        totals = collected(messages, -np.inf, "max") if own.kind == "max" else collected(messages, 0, "add")
        if own.kind == "sum":
            return totals
        counts = collected(self.add("Expand", self.floats(1), rows), 0, "add")
        result = self.add("Div", totals, counts) if own.kind == "mean" else totals
        return self.add("Where", self.add("Greater", counts, self.floats(0)), result, self.floats(0))
