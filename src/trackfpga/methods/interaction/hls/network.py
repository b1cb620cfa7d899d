"""A program as an hls4ml graph, whose layers take whole graphs that are padded to the capacity."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import hls4ml
import numpy as np
from hls4ml.model import ModelGraph

from trackfpga.core.graphs.columns import offsets_of
from trackfpga.hardware.hls import clock_ns, top_name
from trackfpga.hardware.hls.types import accumulator, exact_format
from trackfpga.methods.interaction.core import GraphCore
from trackfpga.methods.interaction.hls.extension import BACKEND, GraphLayer, register
from trackfpga.methods.interaction.hls.operations import settings_of
from trackfpga.methods.interaction.program import AGGREGATIONS, CURVES, ENDS, Operand, Operation
from trackfpga.nn.formats import Format


def model_graph(core: GraphCore, calls: "Layers") -> ModelGraph:
    register()
    fixed = core.fixed
    directives = core.hardware.hls.directives
    inputs = {name: (number, list(shape)) for name, (_, number, shape) in calls.inputs.items()}
    config = hls4ml.utils.config.create_config(
        project_name=top_name(core),
        backend=BACKEND,
        part=core.hardware.part,
        clock_period=clock_ns(core.hardware),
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
    graph = ModelGraph.from_layer_list(config, layers + calls.layers, list(inputs), ["logits"])
    _partition_arrays(graph, core, calls.gathered)
    return graph


class Layers:
    """The calls that make up the network. Under DATAFLOW an array has one reader, so each gets a copy."""

    def __init__(self, core: GraphCore) -> None:
        self.fixed = core.fixed
        self.program = program = core.fixed.program
        self.capacity = core.capacity
        self.directives = core.hardware.hls.directives
        self.layers: list[dict[str, Any]] = []
        self.joins: list[dict[str, Any]] = []
        """What `nnet_mlp.h` needs to know of each function that lays parts side by side."""
        self.gathered: list[str] = []
        """The arrays that are read at any row, by several edges at once."""
        index = exact_format(core.capacity.nodes.bit_length(), 0, signed=False)
        self.arrays = {
            "nodes": ("nodes", core.fixed.nodes, self._shape("nodes")),
            "edge_index": ("edge_index", index, (core.capacity.edges, 2)),
        } | ({"edges": ("edges", core.fixed.edges, self._shape("edges"))} if program.edge_features else {})
        self.inputs = dict(self.arrays)
        self.readers: Counter[str] = Counter()
        for own, *_ in program.chains:
            self.readers.update(source for operand in own.operands for source in _sources(operand))
            self.readers.update(["edge_index"] * (own.kind in AGGREGATIONS))
        for chain in program.chains:
            self._chain(chain)

    def _shape(self, tensor: str) -> tuple[int, int]:
        return getattr(self.capacity, self.program.rows(tensor)), self.program.width(tensor)

    def _chain(self, chain: list[Operation]) -> None:
        first, own = chain[0], chain[-1]
        name = "logits" if own.name == self.program.logit else own.identifier
        inputs = [self._operand(first, place) for place in range(len(first.operands))]
        result = self.fixed.format_of(own.name)
        function = f"{own.kind}_rows"
        if own.kind == "dense":
            function = f"mlp{len(chain)}_on_rows"
            more: dict[str, Any] = {
                "dense": [(one, accumulator(one, read)) for one, read in self.fixed.mlp(chain)]
            }
        elif own.kind in AGGREGATIONS:
            function = f"{own.kind}_at_nodes"
            inputs.append(self._take("edge_index"))
            more = settings_of(self.fixed, own, self.capacity.edges)
            more["constants"] |= {"n_edges": self.capacity.edges, "end": ENDS.index(own.end)}
            if own.kind == "sum":  # it stays exact, and is narrowed where it is read
                result = more["types"]["total_t"]
        else:
            function = "curve_rows" if own.kind in CURVES else function
            more = settings_of(self.fixed, own, self.capacity.edges)
        self._call(function, name, inputs, result, self._shape(own.name), **more)
        self.arrays[own.name] = name, result, self._shape(own.name)

    def _operand(self, own: Operation, place: int) -> str:
        """Return an array that holds an operand."""
        operand = own.operands[place]
        sums = [one.name for one in self.program.of_kind("sum")]
        if (whole := self.program.whole(operand)) and whole not in sums:
            return self._take(whole)
        sources = _sources(operand)
        inputs = list(map(self._take, sources))
        self.gathered += [inputs[sources.index(part.tensor)] for part in operand if part.end]
        name = f"{own.identifier}_rows{place}"
        constants = {"n_nodes": self.capacity.nodes}
        constants |= {f"n_part{number}": part.stop - part.first for number, part in enumerate(operand)}
        starts = offsets_of(np.array([part.stop - part.first for part in operand]))
        parts = [
            {"source": sources.index(part.tensor), "width": self.program.width(part.tensor), "start": start}
            | part._asdict()
            for part, start in zip(operand, starts, strict=False)
        ]
        sizes = [np.prod(self.arrays[source][2]) for source in sources]
        types = {f"part{number}_t": self.fixed.format_of(part.tensor) for number, part in enumerate(operand)}
        shape = getattr(self.capacity, "edges" if own.kind in AGGREGATIONS else own.rows), int(starts[-1])
        join = {"name": f"join_{name}", "sizes": sizes, "parts": parts, "gathers": "edge_index" in sources}
        self.joins.append(join | {"form": self._form(shape[0])})
        return self._call(
            f"join_{name}", name, inputs, self.fixed.common(operand), shape, constants=constants, types=types
        )

    def _take(self, tensor: str) -> str:
        name, number, shape = self.arrays[tensor]
        self.readers[tensor] -= 1
        if not (left := self.readers[tensor]):
            return name
        stem = tensor.replace(".", "_")
        copy = f"{stem}_copy{left}"
        rest = f"{stem}_rest{left}"
        self._call("fan_out", f"{stem}_fan{left}", [name], number, shape, outputs=[copy, rest])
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
        self.layers.append(
            basics | {"form": self._form(shape[0]), "result": result, "constants": constants} | more
        )
        return name

    def _form(self, rows: int) -> str:
        """Return the namespace of the functions for so many rows."""
        return "unrolled" if self.directives.rows_at_once(rows) == rows else "looped"


def _partition_arrays(graph: ModelGraph, core: GraphCore, gathered: Sequence[str]) -> None:
    """hls4ml makes every array registers. One walked in order needs only a bank for each number read."""
    directives = core.hardware.hls.directives
    for layer in graph.get_layers():
        for array in layer.get_variables() if isinstance(layer, GraphLayer) else ():
            rows, width = array.shape
            if layer.get_attr("function") == "sum_at_nodes":
                choices = {"complete": "partition", "none": None}
                array.pragma = choices.get(
                    str(directives.sum_partition), ("partition", "block", directives.sum_partition)
                )
            elif directives.rows_at_once(rows) < rows and array.name not in (*gathered, "logits"):
                array.pragma = ("partition", "cyclic", directives.rows_at_once(rows) * width)


def _sources(operand: Operand) -> list[str]:
    """Return the arrays that an operand reads, each once."""
    return [
        *dict.fromkeys(part.tensor for part in operand),
        *["edge_index"] * any(part.end for part in operand),
    ]
