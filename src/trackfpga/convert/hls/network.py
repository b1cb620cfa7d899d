"""A `FixedModel` as an hls4ml graph."""

from collections.abc import Sequence
from typing import Any

import hls4ml
import numpy as np
from hls4ml.model import ModelGraph

from trackfpga.convert.core import Core
from trackfpga.convert.hls.extension import BACKEND, GraphLayer, register
from trackfpga.quantize import Dense, Format
from trackfpga.quantize.formats import signed_bits
from trackfpga.quantize.model import Block

GATHERED = ("nodes_to_gather", "updated_nodes")  # read at any row, by several edges at once


def model_graph(core: Core) -> ModelGraph:
    register()
    fixed, directives = core.fixed, core.hardware.hls.directives
    index = _exact(core.capacity.nodes.bit_length(), 0, signed=False)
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
    graph = ModelGraph.from_layer_list(config, layers + _layers(core, index), list(inputs), ["logits"])
    _partition_arrays(graph, core)
    # Vivado HLS refuses to partition an array with more elements than this.
    sizes = [int(array.size()) for layer in graph.get_layers() for array in layer.get_variables()]
    graph.config.config["MaximumSize"] = max(4096, *sizes)
    return graph


def _layers(core: Core, index: Format) -> list[dict[str, Any]]:
    fixed, directives, (nodes, edges) = core.fixed, core.hardware.hls.directives, core.capacity
    node_features, message_features = len(fixed.scaling.node_unit), len(fixed.edge_block[-1].biases)

    def layer(
        function: str, name: str, inputs: list[str], result: Format, shape: tuple[int, int], **more: Any
    ) -> dict:
        rows, width = shape
        constants = {
            "n_rows": rows,
            "n_out": width,
            "parallel_rows": directives.rows_at_once(rows),
            "reuse_factor": directives.reuse_factor,
        } | more.pop("constants", {})
        basics = {"class_name": GraphLayer.__name__, "name": name, "inputs": inputs, "function": function}
        return basics | {"result": result, "constants": constants} | more

    def fan_out(source: str, outputs: list[str], number: Format, shape: tuple[int, int]) -> dict:
        return layer("fan_out", f"copy_{source}", [source], number, shape, outputs=outputs)

    def gather(block: Block, inputs: list[str], edge_features: int) -> dict:
        columns = fixed.columns(block)
        sizes = {
            "n_nodes": nodes,
            "n_node_features": (len(columns) - edge_features) // 2,
            "n_edge_features": edge_features,
        }
        return layer(
            "gather_at_edges",
            f"{block}_rows",
            inputs,
            _common(columns),
            (edges, len(columns)),
            constants=sizes,
        )

    def mlp(block: Block, name: str, rows: int) -> dict:
        dense = [(step, _accumulator(step, columns)) for step, columns in fixed.layers(block)]
        last = dense[-1][0]
        return layer(
            "mlp_on_rows", name, [f"{block}_rows"], last.output, (rows, len(last.biases)), dense=dense
        )

    exact_sum = _exact(fixed.messages.bits + (edges - 1).bit_length(), fixed.messages.fraction)
    return [
        fan_out("nodes", ["nodes_to_gather", "nodes_to_update"], fixed.nodes, (nodes, node_features)),
        fan_out("edge_index", ["index_to_gather", "index_for_later"], index, (edges, 2)),
        gather("edge_block", ["nodes_to_gather", "index_to_gather", "edges"], len(fixed.scaling.edge_unit)),
        mlp("edge_block", "messages", edges),
        fan_out(
            "messages", ["messages_to_sum", "messages_to_score"], fixed.messages, (edges, message_features)
        ),
        fan_out("index_for_later", ["index_to_sum", "index_to_score"], index, (edges, 2)),
        layer(
            "sum_at_nodes",
            "sums",
            ["messages_to_sum", "index_to_sum"],
            exact_sum,
            (nodes, message_features),
            constants={"n_edges": edges},
        ),
        layer(
            "append_sums",
            "node_block_rows",
            ["nodes_to_update", "sums"],
            _common(fixed.columns("node_block")),
            (nodes, node_features + message_features),
            constants={"n_node_features": node_features},
            types={"sum_t": fixed.sums},
        ),
        mlp("node_block", "updated_nodes", nodes),
        gather("output_block", ["updated_nodes", "index_to_score", "messages_to_score"], message_features),
        mlp("output_block", "logits", edges),
    ]


def _partition_arrays(graph: ModelGraph, core: Core) -> None:
    """hls4ml makes every array registers. One walked in order needs only a bank for each number read."""
    directives = core.hardware.hls.directives
    for layer in graph.get_layers():
        for array in layer.get_variables() if isinstance(layer, GraphLayer) else ():
            rows, width = array.shape
            if array.name == "sums":
                choices = {"complete": "partition", "none": None}
                array.pragma = choices.get(
                    str(directives.sum_partition), ("partition", "block", directives.sum_partition)
                )
            elif directives.rows_at_once(rows) < rows and array.name not in (*GATHERED, "logits"):
                array.pragma = ("partition", "cyclic", directives.rows_at_once(rows) * width)


def _exact(bits: int, fraction: int, *, signed: bool = True) -> Format:
    """A type that is wide enough never to round or overflow, and so needs no logic for either."""
    return Format(bits=bits, fraction=fraction, signed=signed, rounds=False, saturates=False)


def _common(columns: Sequence[Format]) -> Format:
    """The narrowest type that holds every column without loss."""
    fraction = max(column.fraction for column in columns)
    return _exact(
        max(column.bits + (not column.signed) - column.fraction for column in columns) + fraction, fraction
    )


def _accumulator(layer: Dense, columns: Sequence[Format]) -> Format:
    """hls4ml casts each product to this type, so it must keep all of their bits."""
    weights, biases, fraction = layer.exact_sum(columns)
    reach = int(
        (np.abs(weights) @ [max(-column.low, column.high) for column in columns] + np.abs(biases)).max()
    )
    # ap_fixed rounds correctly only if the accumulator has a bit above the result's last.
    return _exact(max(signed_bits(-reach, reach), fraction - layer.output.fraction + 2), fraction)
