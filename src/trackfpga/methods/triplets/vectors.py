"""Test vectors: triplets in integers, with the logits that the fixed-point model gives them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.table_writing import write_table
from trackfpga.hardware.bench import Outcome, run_bench
from trackfpga.hardware.vectors import extreme_features
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.graphs import FEATURES


def extreme_rows(fixed: FixedTrackNN, rows: int) -> np.ndarray:
    return extreme_features(fixed.layers[0][1][0], rows, len(FEATURES), np.random.default_rng(0))


def write_rows(fixed: FixedTrackNN, features: np.ndarray, folder: Path) -> None:
    table = pd.DataFrame(features, columns=FEATURES).assign(logit=fixed.logits_of(features))
    write_table(table, folder / "rows.csv")


def run_rows(program: Path, fixed: FixedTrackNN, features: np.ndarray, label: str) -> Outcome:
    """Run the features of triplets through a C++ bench, against what `fixed` makes of them."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as vectors:
        write_rows(fixed, features, Path(vectors))
        return run_bench(program, Path(vectors), label)
