"""Batched training with early stopping."""

import copy
import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from trackfpga.config import Network, Training
from trackfpga.errors import InputError
from trackfpga.graphs import Graphs, Scaling
from trackfpga.models import EdgeClassifier, InteractionNetwork
from trackfpga.progress import progress

Classifier = TypeVar("Classifier", bound=EdgeClassifier)
AfterEpoch = Callable[[int, float], None]


class Trained(NamedTuple, Generic[Classifier]):
    network: Classifier
    """The weights of the epoch with the lowest validation loss."""
    history: list[dict[str, float]]
    """`train_loss` and `validation_loss` of each epoch."""


class _Fit(Generic[Classifier]):
    """One initialisation on its way through the epochs."""

    def __init__(self, network: Classifier, settings: Training) -> None:
        self.network = self.best = network
        self.best_loss, self.epochs_since_best = math.inf, 0
        self.history: list[dict[str, float]] = []
        self.optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimizer, settings.decay_every, settings.decay)

    def run_epoch(self, steps: list[tuple[Any, ...]], validation: Graphs, scaling: Scaling) -> None:
        total = 0.0
        for *inputs, labels in steps:
            self.optimizer.zero_grad()
            loss = cross_entropy(self.network(*inputs), labels) + self.network.penalty()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        self.schedule.step()
        logits = torch.from_numpy(self.network.logits(validation, scaling)).float()
        with torch.no_grad():
            labels = torch.from_numpy(validation.labels).float()
            validation_loss = cross_entropy(logits, labels).item() + float(self.network.penalty())
        self.history.append({"train_loss": total / len(steps), "validation_loss": validation_loss})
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
    shape: Network,
    settings: Training,
    seed: int,
    after_epoch: AfterEpoch = lambda epoch, loss: None,
) -> Trained[InteractionNetwork]:
    """Train an interaction network. `after_epoch` hears each epoch's lowest validation loss so far."""
    depth = shape.model_dump(include={"width", "rounds", "latent", "both_ways"})
    return fit(
        lambda: InteractionNetwork(*scaling.sizes, **depth),
        train,
        validation,
        scaling,
        settings,
        seed,
        after_epoch,
    )


def fit(
    start: Callable[[], Classifier],
    train: Graphs,
    validation: Graphs,
    scaling: Scaling,
    settings: Training,
    seed: int,
    after_epoch: AfterEpoch = lambda epoch, loss: None,
) -> Trained[Classifier]:
    """Train the network that `start` makes."""
    rng, device = np.random.default_rng(seed), _device(settings.device)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        fits = [_Fit(start().to(device), settings) for _ in range(settings.starts)]
    for epoch in (bar := progress(range(settings.epochs), "training", unit="epoch")):
        shuffled = train.take(rng.permutation(np.flatnonzero(train.edge_counts)))
        steps = list(
            fits[0].network.batches(shuffled, scaling, np.arange(0, len(shuffled), settings.batch_size))
        )
        for one in fits:
            one.run_epoch(steps, validation, scaling)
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
    return Trained(leader.best.cpu(), leader.history)


def _device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise InputError(
            f"`training.device` is {name}, which torch cannot use ({cause}). Set it to cpu."
        ) from error
