"""Teaches released hls4ml the layers of `nnet_graph.h`, through its extension API."""

from functools import cache
from pathlib import Path
from typing import Any

import hls4ml
import numpy as np
from hls4ml.backends.template import FunctionCallTemplate, LayerConfigTemplate
from hls4ml.model.layers import Layer, register_layer

from trackfpga.core.templating import render
from trackfpga.nn.formats import Format

HERE = Path(__file__).parent
BACKEND = "Vivado"


class GraphLayer(Layer):
    """A call of `nnet::<form>::<function>` that gives `n_rows` rows of `n_out` numbers of the type `result`.

    `constants`, `types` and `dense` (pairs of a layer and its accumulator's format) fill its config struct.
    `tables` has more arguments: integers with their format, by name.
    """

    def initialize(self) -> None:
        constants = self.get_attr("constants")
        for output in self.outputs:
            precision = self._precision(self.get_attr("result"))
            self.add_output_variable(
                [constants["n_rows"], constants["n_out"]], output, output, f"{self.name}_t", precision
            )
        for depth, (layer, _) in enumerate(self.get_attr("dense", ())):
            self._add_constants(f"w{depth}", np.array(layer.weights).T, layer.weight_format)
            self._add_constants(f"b{depth}", np.array(layer.biases), layer.bias_format)
        for name, table in self.get_attr("tables", {}).items():
            self._add_constants(name, *table)

    def _add_constants(self, name: str, integers: np.ndarray, number: Format) -> None:
        data = np.ascontiguousarray(number.decode(integers))
        variable = f"{self.name}_{name}"
        self.add_weights_variable(name, variable, f"{variable}_t", self._precision(number), data)

    def _precision(self, number: Format) -> Any:
        return self.model.config.backend.convert_precision_string(number.ap_type)


class _Config(LayerConfigTemplate):
    def __init__(self) -> None:
        super().__init__(GraphLayer)

    def format(self, node: GraphLayer) -> str:
        values = {name: node.get_attr(name, {}) for name in ("constants", "types", "dense")}
        return render(HERE / "layer_config.h.j2", index=node.index, **values)


class _Call(FunctionCallTemplate):
    def __init__(self) -> None:
        super().__init__(GraphLayer, include_header=["nnet_utils/nnet_graph.h"])

    def format(self, node: GraphLayer) -> str:
        arrays = [*map(node.get_input_variable, node.inputs), *node.get_variables(), *node.get_weights()]
        arguments = ", ".join(array.name for array in arrays)
        return f"nnet::{node.get_attr('form')}::{node.get_attr('function')}<config{node.index}>({arguments});"


@cache
def register() -> None:
    register_layer(GraphLayer.__name__, GraphLayer)
    backend = hls4ml.backends.get_backend(BACKEND)
    backend.register_template(_Config)
    backend.register_template(_Call)
    backend.register_source(HERE / "nnet_row.h")
