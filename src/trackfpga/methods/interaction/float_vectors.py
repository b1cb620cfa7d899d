"""Test vectors for the back ends in floating point, which follow torch within a tolerance."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.files import read_arrays
from trackfpga.core.graphs import Capacity, Graphs, Scaling
from trackfpga.methods.interaction.vectors import random_structure
from trackfpga.nn.model import Model

TOLERANCE = 1e-4
"""On a score. Floats add up in another order than in torch."""


def float_vectors(model: Model, hits: pd.DataFrame | None) -> dict[int, Graphs]:
    """Return each segment's first graphs of `hits`, or else random ones."""
    if hits is None:
        return {number: _random(segment.scaling) for number, segment in model.segments.items()}
    graphs = model.graphs(hits)
    return {number: graphs[number].head(model.design.hardware.test_graphs) for number in model.segments}


def _random(scaling: Scaling) -> Graphs:
    rng = np.random.default_rng(0)
    graphs = random_structure([Capacity(100, 200)] * 10, rng)
    nodes = rng.normal(size=(len(graphs.nodes), scaling.sizes[0])) * scaling.node_unit + scaling.node_centre
    edges = rng.normal(size=(len(graphs.edges), scaling.sizes[1])) * scaling.edge_unit
    return replace(graphs, nodes=nodes.astype(np.float32), edges=edges.astype(np.float32))


def compare(folder: Path, graphs: Graphs, found: np.ndarray) -> int:
    """Check scores against the `expected.npz` of a folder, and return how many there are."""
    expected = read_arrays(folder / "expected.npz").get("scores")
    if expected is None or expected.shape != found.shape or expected.dtype.kind != "f":
        raise InputError(f"{folder} is damaged. Run `trackfpga convert` again.")
    if not len(expected):
        raise CheckError(f"{folder}: the vectors hold no edge, so nothing was checked.")
    if len(wrong := np.flatnonzero(~(np.abs(found - expected) <= TOLERANCE))):
        event, hit_a, hit_b = graphs.edge_hits().iloc[wrong[0]]
        raise CheckError(
            f"{folder}: event {event}, the edge from hit {hit_a} to hit {hit_b} scores "
            f"{found[wrong[0]]:.6f}, but {expected[wrong[0]]:.6f} is expected "
            f"({len(wrong)} of {len(found)} differ by over {TOLERANCE})."
        )
    return len(found)
