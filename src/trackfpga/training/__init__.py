"""Training of edge classifiers."""

from trackfpga.training.integers import train_integers
from trackfpga.training.loop import Trained, fit, train_network
from trackfpga.training.split import Split, split_events

__all__ = ["Split", "Trained", "fit", "split_events", "train_integers", "train_network"]
