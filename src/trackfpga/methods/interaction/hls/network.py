"""An interaction network as an hls4ml graph."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import hls4ml
from hls4ml.model import ModelGraph

from trackfpga.hardware.hls.types import accumulator, exact_format
from trackfpga.methods.interaction.core import GraphCore
from trackfpga.methods.interaction.hls.extension import BACKEND, GraphLayer, register
from trackfpga.methods.interaction.wiring import OUTPUT, Step
from trackfpga.nn.formats import Format


def model_graph(core: GraphCore) -> ModelGraph:
    register()
    fixed = core.fixed
    directives = core.hardware.hls.directives
    index = exact_format(core.capacity.nodes.bit_length(), 0, signed=False)
    inputs = {
        "nodes": (fixed.nodes, [core.capacity.nodes, len(fixed.scaling.node_unit)]),
        "edge_index": (index, [core.capacity.edges, 2]),
        "edges": (fixed.edges, [core.capacity.edges, len(fixed.scaling.edge_unit)]),
    }
    config = hls4ml.utils.config.create_config(
        project_name=core.name,
        backend=BACKEND,
        part=core.hardware.part,
        clock_period=directives.clock_ns or core.hardware.clock_ns,
        write_weights_txt=False,  # so that simulation and synthesis read the same weights
    )
    config["HLSConfig"] = {
        "Model": {
            "Precision": fixed.logit.ap_type,
            "ReuseFactor": directives.reuse_factor,
            "PipelineStyle": directives.style,
            "PipelineInterval": directives.reuse_factor,
        },
        "LayerName": {
            name: {"Precision": {"result": number.ap_type}} for name, (number, _) in inputs.items()
        },
    }
    layers = [
        {"class_name": "InputLayer", "name": name, "input_shape": shape, "type_name": f"{name}_t"}
        for name, (_, shape) in inputs.items()
    ]
    calls = _Layers(core, index)
    graph = ModelGraph.from_layer_list(config, layers + calls.layers, list(inputs), ["logits"])
    _partition_arrays(graph, core, calls.gathered)
    # Vivado HLS refuses to partition an array with more elements than this.
    sizes = [int(array.size()) for layer in graph.get_layers() for array in layer.get_variables()]
    graph.config.config["MaximumSize"] = max(4096, *sizes)
    return graph


class _Layers:
    """The calls that make up the network. Under DATAFLOW an array has one reader, so each gets a copy."""

    def __init__(self, core: GraphCore, index: Format) -> None:
        self.fixed = core.fixed
        self.capacity = core.capacity
        self.directives = core.hardware.hls.directives
        wiring = core.fixed.wiring
        nodes, edges = core.capacity
        self.layers: list[dict[str, Any]] = []
        self.gathered: list[str] = []
        """The arrays that are read at any row, by several edges at once."""
        self.arrays = {"edge_index": ("edge_index", index, (edges, 2))} | {
            name: (name, core.fixed.format_of(name), (rows, wiring.width(name)))
            for name, rows in (("nodes", nodes), ("edges", edges))
        }
        self.readers: Counter[str] = Counter()
        for step in wiring.steps.values():
            self.readers.update(
                {tensor for tensor, _ in step.reads} | ({"edge_index"} if step.reads[1:] else set())
            )
            self.readers.update(filter(None, [step.adds_to]))
        for step in wiring.steps.values():
            self._step(step)

    def _step(self, step: Step) -> None:
        fixed = self.fixed
        rows = getattr(self.capacity, step.rows)
        inputs = {1: self._alone, 2: self._with_sums, 3: self._with_ends}[len(step.reads)](step)
        dense = [(layer, accumulator(layer, columns)) for layer, columns in fixed.layers(step.name)]
        result = fixed.format_of(step.name)
        shape = (rows, fixed.wiring.width(step.name))
        name = self._call(
            f"mlp{len(dense)}_on_rows",
            "logits" if step.name == OUTPUT else step.name,
            [inputs],
            result,
            shape,
            dense=dense,
        )
        if step.adds_to:
            name = self._call("add_rows", f"{name}_added", [self._take(step.adds_to), name], result, shape)
        self.arrays[step.name] = name, result, shape

    def _alone(self, step: Step) -> str:
        return self._take(step.reads[0][0])

    def _with_ends(self, step: Step) -> str:
        (nodes, _), _, (edges, _) = step.reads
        width = self.fixed.wiring.width
        columns = self.fixed.columns(step.name)
        inputs = list(map(self._take, (nodes, "edge_index", edges)))
        self.gathered.append(inputs[0])
        sizes = {
            "n_nodes": self.capacity.nodes,
            "n_node_features": width(nodes),
            "n_edge_features": width(edges),
        }
        shape = self.capacity.edges, len(columns)
        return self._call(
            "gather_at_edges", f"{step.name}_rows", inputs, _common(columns), shape, constants=sizes
        )

    def _with_sums(self, step: Step) -> str:
        (nodes, _), (messages, _) = step.reads
        width = self.fixed.wiring.width
        columns = self.fixed.columns(step.name)
        message = self.fixed.format_of(messages)
        exact = exact_format(
            message.bits + (self.capacity.edges - 1).bit_length(), message.fraction, signed=message.signed
        )
        sums = self._call(
            "sum_at_nodes",
            step.name.replace("node_block", "sums"),
            [self._take(messages), self._take("edge_index")],
            exact,
            (self.capacity.nodes, width(messages)),
            constants={"n_edges": self.capacity.edges},
        )
        return self._call(
            "append_sums",
            f"{step.name}_rows",
            [self._take(nodes), sums],
            _common(columns),
            (self.capacity.nodes, len(columns)),
            constants={"n_node_features": width(nodes)},
            types={"sum_t": self.fixed.sums},
        )

    def _take(self, tensor: str) -> str:
        name, number, shape = self.arrays[tensor]
        self.readers[tensor] -= 1
        if not (left := self.readers[tensor]):
            return name
        copy = f"{tensor}_copy{left}"
        rest = f"{tensor}_rest{left}"
        self._call("fan_out", f"{tensor}_fan{left}", [name], number, shape, outputs=[copy, rest])
        self.arrays[tensor] = rest, number, shape
        return copy

    def _call(
        self, function: str, name: str, inputs: list[str], result: Format, shape: tuple[int, int], **more: Any
    ) -> str:
        constants = {
            "n_rows": shape[0],
            "n_out": shape[1],
            "parallel_rows": self.directives.rows_at_once(shape[0]),
            "reuse_factor": self.directives.reuse_factor,
        } | more.pop("constants", {})
        basics = {"class_name": GraphLayer.__name__, "name": name, "inputs": inputs, "function": function}
        self.layers.append(basics | {"result": result, "constants": constants} | more)
        return name


def _partition_arrays(graph: ModelGraph, core: GraphCore, gathered: Sequence[str]) -> None:
    """hls4ml makes every array registers. One walked in order needs only a bank for each number read."""
    directives = core.hardware.hls.directives
    for layer in graph.get_layers():
        for array in layer.get_variables() if isinstance(layer, GraphLayer) else ():
            rows, width = array.shape
            if array.name.startswith("sums"):
                choices = {"complete": "partition", "none": None}
                array.pragma = choices.get(
                    str(directives.sum_partition), ("partition", "block", directives.sum_partition)
                )
            elif directives.rows_at_once(rows) < rows and array.name not in (*gathered, "logits"):
                array.pragma = ("partition", "cyclic", directives.rows_at_once(rows) * width)


def _common(columns: Sequence[Format]) -> Format:
    """The narrowest type that holds every column without loss."""
    fraction = max(column.fraction for column in columns)
    return exact_format(
        max(column.bits + (not column.signed) - column.fraction for column in columns) + fraction, fraction
    )
