"""One trial of a study. It runs in a worker process, and knows nothing of the study's storage."""

import multiprocessing
import os
import signal
import statistics
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from trackfpga.config import Config
from trackfpga.hardware.cost_model import estimate
from trackfpga.methods.method import method_of
from trackfpga.nn.model import load_model
from trackfpga.workflow import Run, RunFolder, steps
from trackfpga.workflow.studies.variants import SharedStages

RIVALS = 3
"""Earlier trials that it takes to prune one."""
WARM_UP = 0.25
"""Share of the epochs in which no trial is pruned."""

Curve = dict[str, float]
"""The lowest validation loss so far, by `segment.epoch`."""


class Result(NamedTuple):
    objectives: list[float] | None
    """AUC or FitAccuracy, and for firmware the estimated LUTs. None if the trial was pruned."""
    curve: Curve


class _PrunedError(Exception):
    pass


def run_trial(config: Config, folder: Path, rivals: Sequence[Curve]) -> Result:
    """Optuna cannot prune with two objectives, so the median rule is applied here, against `rivals`."""
    curve: Curve = {}

    def after_epoch(segment: int, epoch: int, loss: float) -> None:
        step = f"{segment}.{epoch}"
        curve[step] = loss
        losses = [rival[step] for rival in rivals if step in rival]
        warmed_up = epoch + 1 >= WARM_UP * config.training.epochs
        if warmed_up and len(losses) >= RIVALS and loss > statistics.median(losses):
            raise _PrunedError

    run = Run(config, SharedStages(RunFolder(folder)), after_epoch)
    try:
        model = load_model(run.model)
    except _PrunedError:
        return Result(None, curve)
    validation = steps.load_graphs(run.graphs, "validation")
    area = [estimate(model)["lut"]] if has_luts(config) else []
    return Result([method_of(config).merit(model, validation), *area], curve)


def has_luts(config: Config) -> bool:
    """Whether the cost model can give the design's area."""
    return "rtl" in config.spec.backends and config.has_integers


def start_worker() -> None:
    """Use one core, and end with the study however that ends."""

    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait_for_parent, daemon=True).start()
