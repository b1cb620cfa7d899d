"""TrackNN is trained first. The second pass's network then learns from the hits that it leaves over."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from torch.nn.init import constant_, zeros_

from trackfpga.config import Config, SecondPass, Stitching
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.triplets.context import SECOND_FEATURES
from trackfpga.methods.triplets.leftovers import leftover_triplets
from trackfpga.methods.triplets.lookup import Lookup
from trackfpga.methods.triplets.network import Shape, TrackNN
from trackfpga.methods.triplets.planes import LENGTH_FRACTION, Planes
from trackfpga.methods.triplets.tracks import first_pass
from trackfpga.nn.perceptron.network import Layers, Perceptron
from trackfpga.nn.training import Trained, Watch, fit

REFUSING_LOGIT = -100

log = logging.getLogger(__name__)


def fit_networks(config: Config, train: Graphs, validation: Graphs, watch: Watch) -> Trained:
    """The history is the first network's."""
    shape = Shape(hidden=config.triplets.hidden, second=config.triplets.second_pass.hidden)
    # Read before the long work, as a stage starts again when it meets a key that it did not declare.
    stitching = config.triplets.stitching.model_copy() if shape.second else None
    how = Scaling.none(), config.training, config.seed
    network, history = fit(lambda: TrackNN(shape), train, validation, *how, watch)
    if stitching:
        second_pass = config.triplets.second_pass
        train, validation = (_leftovers(network, own, stitching, second_pass) for own in (train, validation))
        if not (train.labels.any() and validation.labels.any()):
            log.warning("The first pass leaves no true triplet to learn from, so the second will find none.")
            zeros_(network.second[-1].weight)
            constant_(network.second[-1].bias, REFUSING_LOGIT)
            return Trained(network, history)
        resuming = Watch(state=watch.state and watch.state.with_name(f"{watch.state.name}-second"))
        layers = Layers(hidden=shape.second)
        second, _ = fit(lambda: Perceptron(layers, len(SECOND_FEATURES)), train, validation, *how, resuming)
        network.second = second.layers
    return Trained(network, history)


def _leftovers(network: TrackNN, graphs: Graphs, stitching: Stitching, second_pass: SecondPass) -> Graphs:
    """Return the graphs with the second pass's triplets. A shared hit counts for one particle here."""
    if graphs.nodes.shape[1] < 4:
        raise InputError("The run's graphs are too old for a second pass. Give a new folder as `--out`.")
    x, y, z = np.ldexp(graphs.nodes[:, :3].T, -LENGTH_FRACTION)
    hits = pd.DataFrame({"event_id": graphs.node_graph, "x": x, "y": y, "z": z, "module": graphs.nodes[:, 3]})
    planes = Planes.of(hits)  # The nodes are in this order already.
    lookup = Lookup.of(planes)
    scores = network.scores(graphs, Scaling.none())
    tracks = first_pass(planes, lookup, graphs.edge_index, scores, stitching)
    index, features = leftover_triplets(planes, lookup, tracks, second_pass)
    offsets = np.searchsorted(index[1], graphs.node_offsets)
    return replace(graphs, edge_offsets=offsets, edges=features, edge_index=index, edge_truth=None)
