"""Writes the kernels with their weights and test vectors, and runs them."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import OpenCl
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_arrays, read_json, write_json
from trackfpga.core.graphs import Graphs
from trackfpga.core.logistic import expit
from trackfpga.core.templating import render
from trackfpga.methods.interaction.float_vectors import compare, float_vectors
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.opencl.plan import Tiling, kernel_source
from trackfpga.methods.interaction.program import Program
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.model import Model, Segment


def scores(segment: Segment, graphs: Graphs, settings: OpenCl) -> np.ndarray:
    network = FloatNetwork.of(segment.network, segment.scaling)
    device = _device(kernel_source(network.layers, settings), network.program, network.layers, settings)
    return expit(device.logits(segment.scaling.scaled(graphs)))


def write(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    settings = model.design.hardware.opencl
    for number, vectors in float_vectors(model, hits).items():
        own = folder / f"segment{number}"
        segment = model.segments[number]
        network = FloatNetwork.of(segment.network, segment.scaling)
        description = {"program": network.program, "scaling": segment.scaling, "settings": settings}
        write_json(
            own / "network.json", {key: value.model_dump(mode="json") for key, value in description.items()}
        )
        (own / "kernels.cl").write_text(kernel_source(network.layers, settings))
        np.savez(own / "weights.npz", allow_pickle=False, **network.layers)
        segment.scaling.scaled(vectors).save(own / "graphs.npz")
        np.savez(own / "expected.npz", scores=segment.scores(vectors))
    tilings = {name: Tiling.of(matrix, settings) for name, matrix in network.layers.items()}
    (folder / "README.md").write_text(
        render(Path(__file__).with_name("README.md.j2"), program=network.program, tilings=tilings)
    )


def check(folder: Path, core: str, simulator: str) -> int:
    own = folder / core
    stored = read_json(folder / core / "network.json")
    try:
        shape = (
            Wiring.model_validate(stored["wiring"]) if "wiring" in stored else Program(**stored["program"])
        )
        settings = OpenCl.model_validate(stored["settings"])
        graphs = Graphs(**read_arrays(own / "graphs.npz"))
        device = _device(
            (own / "kernels.cl").read_text(), shape.program, read_arrays(own / "weights.npz"), settings
        )
        found = expit(device.logits(graphs))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{own} is damaged. Run `trackfpga convert` again.") from error
    return compare(own, graphs, found)


def _device(*arguments: Any) -> Any:
    from trackfpga.methods.interaction.opencl.host import Device  # writing the kernels needs no pyopencl

    return Device(*arguments)
