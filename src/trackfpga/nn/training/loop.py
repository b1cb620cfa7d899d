"""Batched training with early stopping, for any network."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import numpy as np

from trackfpga.config import Training
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.progress import progress

if TYPE_CHECKING:
    from trackfpga.nn.learner import Learner

Learning = TypeVar("Learning", bound="Learner")


class Trained(NamedTuple, Generic[Learning]):
    network: Learning
    """The weights of the epoch with the lowest validation loss."""
    history: list[dict[str, float]]
    """`train_loss` and `validation_loss` of each epoch."""


class Watch(NamedTuple):
    """What happens after each epoch."""

    on_epoch: Callable[[int, float], None] = lambda epoch, loss: None
    """Gets the epoch, and the lowest validation loss so far."""
    state: Path | None = None
    """A file from which an interrupted training goes on, to the very result that it would have had."""


UNWATCHED = Watch()


def fit(
    start: Callable[[], Learning],
    train: Graphs,
    validation: Graphs,
    scaling: Scaling,
    settings: Training,
    seed: int,
    watch: Watch = UNWATCHED,
) -> Trained[Learning]:
    """Train the network that `start` makes."""
    import torch  # slow to import, and a finished model needs none of it

    from trackfpga.nn.training.attempt import Attempt, device_named, restore, save

    rng = np.random.default_rng(seed)
    device = device_named(settings.device)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        attempts = [Attempt(start().to(device), settings) for _ in range(settings.starts)]
    attempts = restore(attempts, watch.state) if watch.state else attempts
    teaching = attempts[0].network.teaching(train)
    leader = min(attempts, key=lambda one: one.best_loss)
    bar = progress(range(settings.epochs), "training", unit="epoch")
    for epoch in bar:
        order = rng.permutation(teaching)
        if leader.epochs_since_best >= settings.patience:
            break
        if epoch < len(leader.history):
            continue
        firsts = np.arange(0, len(order), settings.batch_size)
        steps = list(leader.network.batches(train.take(order), scaling, firsts))
        for one in attempts:
            one.run_epoch(steps, validation, scaling)
        leader = min(attempts, key=lambda one: one.best_loss)
        # A network this small often settles in a poor minimum, and shows it early.
        if epoch + 1 >= settings.epochs / 10:
            attempts = [leader]
        if watch.state:
            save(attempts, watch.state)
        bar.set_postfix(loss=leader.best_loss, refresh=False)
        watch.on_epoch(epoch, leader.best_loss)
    if not math.isfinite(leader.best_loss):
        raise InputError("Training diverged: the loss is not finite. Lower `training.learning_rate`.")
    return Trained(leader.best.cpu(), leader.history)
