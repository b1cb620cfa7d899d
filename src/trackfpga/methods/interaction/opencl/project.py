"""Writes the kernels with their weights and test vectors, and runs them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import OpenCl
from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.files import read_arrays, read_json, write_json
from trackfpga.core.graphs import Capacity, Graphs, Scaling
from trackfpga.core.logistic import expit
from trackfpga.core.templating import render
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.opencl.plan import Tiling, kernel_source
from trackfpga.methods.interaction.vectors import random_structure
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.model import Model, Segment

TOLERANCE = 1e-4
"""On a score. Floats add up in another order than in torch."""


def scores(segment: Segment, graphs: Graphs, settings: OpenCl) -> np.ndarray:
    layers = FloatNetwork.of(segment.network, segment.scaling).layers
    device = _device(kernel_source(layers, settings), segment.network.shape, layers, settings)
    return expit(device.logits(scaled(graphs, segment.scaling)).astype(np.float64))


def scaled(graphs: Graphs, scaling: Scaling) -> Graphs:
    nodes, edges = scaling.apply(graphs, np.float32)
    return replace(graphs, nodes=nodes, edges=edges)


def write(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    hardware = model.design.hardware
    graphs = None if hits is None else model.graphs(hits)
    for number, segment in model.segments.items():
        own = folder / f"segment{number}"
        wiring = segment.network.shape
        settings = hardware.opencl
        layers = FloatNetwork.of(segment.network, segment.scaling).layers
        vectors = (
            _random(wiring)
            if graphs is None
            else scaled(graphs[number].head(hardware.test_graphs), segment.scaling)
        )
        description = {"wiring": wiring, "scaling": segment.scaling, "settings": settings}
        write_json(
            own / "network.json", {key: value.model_dump(mode="json") for key, value in description.items()}
        )
        (own / "kernels.cl").write_text(kernel_source(layers, settings))
        np.savez(own / "weights.npz", allow_pickle=False, **layers)
        vectors.save(own / "graphs.npz")
        np.savez(
            own / "expected.npz",
            scores=segment.network.scores(vectors, Scaling.identity(*segment.scaling.sizes)),
        )
    tilings = {name: Tiling.of(matrix, settings) for name, matrix in layers.items()}
    (folder / "README.md").write_text(
        render(Path(__file__).with_name("README.md.j2"), wiring=wiring, tilings=tilings)
    )


def check(folder: Path, core: str, simulator: str) -> int:
    own = folder / core
    stored = read_json(folder / core / "network.json")
    try:
        wiring = Wiring.model_validate(stored["wiring"])
        settings = OpenCl.model_validate(stored["settings"])
        graphs = Graphs(**read_arrays(own / "graphs.npz"))
        expected = read_arrays(own / "expected.npz")["scores"]
        device = _device((own / "kernels.cl").read_text(), wiring, read_arrays(own / "weights.npz"), settings)
        found = expit(device.logits(graphs).astype(np.float64))
        wrong = np.flatnonzero(~(np.abs(found - expected) <= TOLERANCE))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{own} is damaged. Run `trackfpga convert` again.") from error
    if not len(expected):
        raise CheckError(f"{own}: the vectors hold no edge, so nothing was checked.")
    if len(wrong):
        event, hit_a, hit_b = graphs.edge_hits().iloc[wrong[0]]
        raise CheckError(
            f"{own}: event {event}, the edge from hit {hit_a} to hit {hit_b} scores {found[wrong[0]]:.6f}, "
            "but "
            f"{expected[wrong[0]]:.6f} is expected ({len(wrong)} of {len(found)} differ by over {TOLERANCE})."
        )
    return len(found)


def _device(*arguments: Any) -> Any:
    from trackfpga.methods.interaction.opencl.host import Device  # writing the kernels needs no pyopencl

    return Device(*arguments)


def _random(wiring: Wiring) -> Graphs:
    rng = np.random.default_rng(0)
    graphs = random_structure([Capacity(100, 200)] * 10, rng)
    nodes = rng.normal(size=(len(graphs.nodes), wiring.node_features))
    return replace(graphs, nodes=nodes, edges=rng.normal(size=(len(graphs.edges), wiring.edge_features)))
