"""Training, in floating point and in fixed point."""

from trackfpga.nn.training.aware import train_integers, train_quantization_aware
from trackfpga.nn.training.loop import Trained, Watch, fit
from trackfpga.nn.training.split import Split, split_by_ranges, split_events

__all__ = [
    "Split",
    "Trained",
    "Watch",
    "fit",
    "split_by_ranges",
    "split_events",
    "train_integers",
    "train_quantization_aware",
]
