"""From a trained torch module to a finished model."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from torch import nn

from trackfpga.config import Config, override
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Capacity, Graphs, Scaling, size_rule
from trackfpga.detectors.graph_files.pyg import graphs_of_pyg, single_graphs
from trackfpga.methods.interaction.calibration import CALIBRATION_GRAPHS, sample_of
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.precision import auc_loss, review
from trackfpga.methods.interaction.ranges import BitsSearch
from trackfpga.methods.interaction.tracing import trace
from trackfpga.nn.metrics import balanced_threshold
from trackfpga.nn.model import Model, Segment

SCORE_ERROR = 0.01
"""The mean score difference that the bits may cause, in standard deviations of the scores."""
SPARE_CAPACITY = 1.5
LEAST_CAPACITY = Capacity(64, 128)


def from_torch(
    module: nn.Module, graphs: Iterable[Any], *, bits: int | None = None, max_auc_loss: float = 0.001
) -> Model:
    """Trace an edge classifier, quantize it, and return a model for every back end.

    docs/own-network.md lists the operations that it may use. The model reads graph files, and its core has
    one lane and room for half as much again as the largest graph; `with_settings` changes that.

    Args:
        module: `module(x, edge_index, edge_attr)` gives a logit for each edge, or ends in a sigmoid.
        graphs: PyG `Data`, in a list, a dataset or a loader. The first 400 set the ranges.
            With `y` for each edge, or `pid` for each node, they also set the threshold.
        bits: Of every tensor. By default, the fewest from 8 to 18 that keep the scores and the AUC.
        max_auc_loss: What fixed point may cost on `graphs`. If it costs more, there is a warning.

    Raises:
        InputError: An operation is not supported, or the trace gives other scores than the module.

    Example:
        >>> traced = from_torch(model.segments[1].network, [graphs.to_pyg(n) for n in range(3)], bits=12)
        >>> list(traced.segments[0].integers.tensors.index[:3])
        ['nodes', 'edges', 'dense_edge_block_0_n1']
    """
    if bits is not None and bits not in range(3, 19):
        raise InputError(f"`bits` is {bits!r}. Give a whole number from 3 to 18, or None.")
    given = list(islice(single_graphs(graphs), CALIBRATION_GRAPHS))
    joined = graphs_of_pyg(given)
    network = trace(module, given).network
    scaling = Scaling.identity(joined.nodes.shape[1], joined.edges.shape[1])
    search = BitsSearch(FloatNetwork.of(network, scaling), sample := sample_of(joined))
    fixed = search.model_at(bits) if bits else _fewest_bits(search, max_auc_loss)
    review(fixed, sample, search.scores, max_auc_loss)
    threshold = 0.5
    if 0 < sample.labels.sum() < len(sample.labels):
        threshold = balanced_threshold(sample.labels, fixed.to_scores(fixed.logits(sample)))
    settings = {
        "name": type(module).__name__,
        "detector": "graph-files",
        "method": "edges",
        "hardware.lanes": 1,
        "hardware.hls.style": "stream",
    }
    design = override(Config(), settings).design
    return Model(design, {0: Segment(network, scaling, threshold, fixed)}, _capacity(joined))


def _fewest_bits(search: BitsSearch, max_auc_loss: float) -> FixedProgram:
    """If none will do, it is the widest."""
    for fixed, scores in search.candidates():
        close = np.abs(scores - search.scores).mean() <= SCORE_ERROR * search.scores.std()
        if close and not auc_loss(search.sample, search.scores, scores) > max_auc_loss:
            return fixed
    return fixed


def _capacity(graphs: Graphs) -> Capacity:
    """A core's memories come in powers of two."""
    sizes = zip(size_rule([graphs], 1), LEAST_CAPACITY, (limits.CORE_NODES, limits.CORE_EDGES), strict=True)
    return Capacity(
        *(
            max(size, least, min(1 << (int(SPARE_CAPACITY * size) - 1).bit_length(), most))
            for size, least, most in sizes
        )
    )
