"""The perceptron in hls4ml's own dense layers. The core is one lane: it takes a row each cycle."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trackfpga.config import Hardware
from trackfpga.core.templating import render
from trackfpga.hardware import hls
from trackfpga.hardware.hls.interface import describe_id_ports
from trackfpga.hardware.hls.project import write_bundle, write_core, write_graph
from trackfpga.hardware.hls.types import accumulator
from trackfpga.nn.formats import Format
from trackfpga.nn.perceptron.fixed import FixedPerceptron

if TYPE_CHECKING:
    from trackfpga.hardware.scorer.core import ScorerCore

HERE = Path(__file__).parent


def write(core: "ScorerCore", folder: Path) -> None:
    fixed = core.fixed
    hardware = core.hardware
    top = hls.top_name(core)
    largest_array = write_graph(_model_graph(top, fixed, hardware, "Vivado"), folder / core.name, core)
    bench = render(
        HERE / "bench.cpp.j2",
        top=top,
        stream=core.field_map.streams[0].name,
        inputs=fixed.layers[0][1],
        logit=fixed.logit,
        has_ids=hardware.interface.registers,
    )
    write_core(folder, core, bench, core.field_map, largest_array)
    if hardware.hls.oneapi:
        write_graph(_model_graph(top, fixed, hardware, "oneAPI"), folder / "oneapi", core)
    values = {"core": core, "top": top, "fixed": fixed, "field_map": core.field_map}
    values["interval"] = hardware.hls.directives.reuse_factor
    values["features"] = render(core.features_page)
    values["id_ports"] = describe_id_ports(hardware.interface)
    texts = {
        name: render(HERE / "hls.md.j2", part=name, **values) for name in ("summary", "predict", "details")
    }
    write_bundle(folder, [core], [core.field_map], **texts)


def _model_graph(name: str, fixed: FixedPerceptron, hardware: Hardware, backend: str) -> Any:
    import hls4ml  # slow to import

    directives = hardware.hls.directives
    inputs = fixed.layers[0][1]
    layers: list[dict[str, Any]] = [
        {"class_name": "InputLayer", "name": "features", "input_shape": [len(inputs)]}
    ]
    formats: dict[str, dict[str, Format]] = {"features": {"result": inputs[0]}}
    for depth, (layer, columns) in enumerate(fixed.layers):
        # A result that is unsigned and saturates needs no ReLU.
        assert not layer.relu or (layer.output.saturates and not layer.output.signed)
        sizes = {"n_in": len(columns), "n_out": len(layer.biases)}
        weights = np.ascontiguousarray(layer.weight_format.decode(np.array(layer.weights).T))
        data = {"weight_data": weights, "bias_data": layer.bias_format.decode(np.array(layer.biases))}
        layers.append({"class_name": "Dense", "name": f"dense{depth}"} | sizes | data)
        formats[f"dense{depth}"] = {
            "weight": layer.weight_format,
            "bias": layer.bias_format,
            "accum": accumulator(layer, columns),
            "result": layer.output,
        }
    # The oneAPI project takes hls4ml's own choice of an Altera device.
    device = {"part": hardware.part, "write_weights_txt": False} if backend == "Vivado" else {}
    config = hls4ml.utils.config.create_config(
        project_name=name,
        backend=backend,
        clock_period=hls.clock_ns(hardware),
        **device,
    )
    config["HLSConfig"] = {
        "Model": {
            "Precision": fixed.logit.ap_type,
            "ReuseFactor": directives.reuse_factor,
            "Strategy": "Latency",
        },
        "LayerName": {
            name: {"Precision": {tensor: number.ap_type for tensor, number in own.items()}}
            for name, own in formats.items()
        },
    }
    return hls4ml.model.ModelGraph.from_layer_list(config, layers)
