"""Batched training with early stopping."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from trackfpga.config import Training
from trackfpga.errors import InputError
from trackfpga.graphs import Graphs, Scaling
from trackfpga.models.interaction import InteractionNetwork, as_tensors
from trackfpga.progress import progress


class Trained(NamedTuple):
    network: InteractionNetwork
    """The weights of the epoch with the lowest validation loss."""
    history: list[dict[str, float]]
    """`train_loss` and `validation_loss` of each epoch."""


class _Fit:
    """One initialisation on its way through the epochs."""

    def __init__(self, network: InteractionNetwork, settings: Training) -> None:
        self.network = self.best = network
        self.best_loss, self.epochs_since_best = math.inf, 0
        self.history: list[dict[str, float]] = []
        self.optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimizer, settings.decay_every, settings.decay)

    def run_epoch(
        self, batches: list[tuple[torch.Tensor, ...]], validation: Graphs, scaling: Scaling
    ) -> None:
        total = 0.0
        for *inputs, labels in batches:
            self.optimizer.zero_grad()
            loss = cross_entropy(self.network(*inputs), labels)
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        self.schedule.step()
        logits = torch.from_numpy(self.network.logits(validation, scaling))
        validation_loss = cross_entropy(logits, torch.from_numpy(validation.labels).float()).item()
        self.history.append({"train_loss": total / len(batches), "validation_loss": validation_loss})
        self.epochs_since_best += 1
        if validation_loss < self.best_loss:
            self.best, self.best_loss, self.epochs_since_best = (
                copy.deepcopy(self.network),
                validation_loss,
                0,
            )


def train_network(
    train: Graphs,
    validation: Graphs,
    scaling: Scaling,
    *,
    width: int,
    settings: Training,
    seed: int,
    after_epoch: Callable[[int, float], None] = lambda epoch, loss: None,
) -> Trained:
    """Train an interaction network. `after_epoch` hears each epoch's lowest validation loss so far."""
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        sizes = train.nodes.shape[1], train.edges.shape[1], width
        fits = [_Fit(InteractionNetwork(*sizes), settings) for _ in range(settings.starts)]
    for epoch in (bar := progress(range(settings.epochs), "training", unit="epoch")):
        batches = _shuffled_batches(train, scaling, settings.batch_size, rng)
        for fit in fits:
            fit.run_epoch(batches, validation, scaling)
        leader = min(fits, key=lambda fit: fit.best_loss)
        # A network this small often settles in a poor minimum, and shows it early.
        if epoch + 1 >= settings.epochs / 10:
            fits = [leader]
        bar.set_postfix(loss=leader.best_loss, refresh=False)
        after_epoch(epoch, leader.best_loss)
        if leader.epochs_since_best >= settings.patience:
            break
    if not math.isfinite(leader.best_loss):
        raise InputError("Training diverged: the loss is not finite. Lower `training.learning_rate`.")
    return Trained(leader.best, leader.history)


def _shuffled_batches(
    graphs: Graphs, scaling: Scaling, size: int, rng: np.random.Generator
) -> list[tuple[torch.Tensor, ...]]:
    """Shuffle once, so that each batch is a slice of the flat arrays."""
    graphs = graphs.take(rng.permutation(np.flatnonzero(graphs.edge_counts)))
    nodes, edge_index, edges = as_tensors(graphs, scaling)
    labels = torch.from_numpy(graphs.labels).float()
    batches: list[tuple[torch.Tensor, ...]] = []
    for first in range(0, len(graphs), size):
        ends = [first, min(first + size, len(graphs))]
        own_nodes, own_edges = slice(*graphs.node_offsets[ends]), slice(*graphs.edge_offsets[ends])
        index = edge_index[:, own_edges] - own_nodes.start
        batches.append((nodes[own_nodes], index, edges[own_edges], labels[own_edges]))
    return batches
