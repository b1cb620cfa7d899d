"""Test vectors: rows of integers, with the logits that the fixed-point model gives them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.table_writing import write_table
from trackfpga.hardware.bench import Outcome, run_bench
from trackfpga.hardware.vectors import extreme_features
from trackfpga.nn.perceptron.fixed import FixedPerceptron


def extreme_rows(fixed: FixedPerceptron, rows: int) -> np.ndarray:
    return extreme_features(fixed.layers[0][1][0], rows, fixed.features, np.random.default_rng(0))


def write_rows(fixed: FixedPerceptron, table: pd.DataFrame, folder: Path) -> None:
    write_table(table.assign(logit=fixed.logits_of(table.to_numpy())), folder / "rows.csv")


def run_rows(program: Path, fixed: FixedPerceptron, table: pd.DataFrame, label: str) -> Outcome:
    """Run a table of features through a C++ bench, against what `fixed` makes of them."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as vectors:
        write_rows(fixed, table, Path(vectors))
        return run_bench(program, Path(vectors), label)
