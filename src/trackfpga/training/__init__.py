"""Training of edge classifiers."""

from trackfpga.training.loop import Trained, train_network
from trackfpga.training.split import Split, split_events

__all__ = ["Split", "Trained", "split_events", "train_network"]
