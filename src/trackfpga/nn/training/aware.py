"""Quantization-aware training and pruning."""

from typing import TypeVar, cast

from trackfpga.config import Aware, Training
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.training.loop import UNWATCHED, Watch, fit

Fixed = TypeVar("Fixed", bound=FixedClassifier)
FINAL_RATE = 1 / 30
"""Of the first. Weights near a rounding boundary flip back and forth until the steps are small."""


def train_quantization_aware(
    fixed: Fixed,
    train: Graphs,
    validation: Graphs,
    settings: Aware,
    training: Training,
    seed: int,
    watch: Watch = UNWATCHED,
) -> Fixed:
    """Train the weights of a fixed-point model, and keep its formats.

    Args:
        fixed: The model to start from, as from `quantize_network`.
        train: Graphs with truth.
        validation: Those whose loss picks the best epoch.
        settings: The epochs, the learning rate and the pruning.
        training: It gives the batch size and the device.
        seed: Of the order of the graphs.
        watch: A callback for each epoch, and a file to resume from.

    Example:
        >>> start = model.segments[1].integers
        >>> fixed = train_quantization_aware(start, graphs, graphs, Aware(epochs=1), Training(), seed=1)
        >>> fixed.logit == start.logit
        True
    """
    from trackfpga.nn.aware import trainable  # it imports torch

    schedule = Training(
        epochs=settings.epochs,
        patience=settings.epochs,
        batch_size=training.batch_size,
        learning_rate=settings.learning_rate,
        decay=FINAL_RATE ** (1 / max(settings.epochs - 1, 1)),
        decay_every=1,
        device=training.device,
    )
    # A fixed-point model brings its own scaling.
    network, _ = fit(
        lambda: trainable(fixed, settings), train, validation, Scaling.none(), schedule, seed, watch
    )
    return cast(Fixed, network.integers())


train_integers = train_quantization_aware  # its name in the first release
