"""Quantisation-aware training and pruning."""

from typing import TypeVar, cast

from trackfpga.config import Aware, Training
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.nn.aware import trainable
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.training.loop import UNWATCHED, Watch, fit

Fixed = TypeVar("Fixed", bound=FixedClassifier)
FINAL_RATE = 1 / 30
"""Of the first. Weights near a rounding boundary flip back and forth until the steps are small."""


def train_integers(
    fixed: Fixed,
    train: Graphs,
    validation: Graphs,
    settings: Aware,
    training: Training,
    seed: int,
    watch: Watch = UNWATCHED,
) -> Fixed:
    """Train an integer model on, with its formats fixed. `training` gives the batch size and the device."""

    schedule = Training(
        epochs=settings.epochs,
        patience=settings.epochs,
        batch_size=training.batch_size,
        learning_rate=settings.learning_rate,
        decay=FINAL_RATE ** (1 / max(settings.epochs - 1, 1)),
        decay_every=1,
        device=training.device,
    )
    # An integer model brings its own scaling.
    network, _ = fit(
        lambda: trainable(fixed, settings), train, validation, Scaling.none(), schedule, seed, watch
    )
    return cast(Fixed, network.integers())
