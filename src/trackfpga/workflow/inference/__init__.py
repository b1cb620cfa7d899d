"""A finished model applied to hits: in memory, or streamed from files through an executor."""

from trackfpga.workflow.inference.executors import executor
from trackfpga.workflow.inference.streaming import predict_files, track_files
from trackfpga.workflow.inference.tables import evaluate, fit_tracks, predict, track, track_with_kernel

__all__ = [
    "evaluate",
    "executor",
    "fit_tracks",
    "predict",
    "predict_files",
    "track",
    "track_files",
    "track_with_kernel",
]
