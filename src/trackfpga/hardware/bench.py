"""Runs a compiled bench on test vectors."""

import io
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import CheckError, InputError

STALL_PERCENT = 40
REMEDY = "If the sources or vectors were edited, run `trackfpga convert` again."


@dataclass(frozen=True)
class Outcome:
    """What a design gave, all of it equal to the fixed-point model."""

    compared: int
    files: dict[str, str]
    """The text of each file that the bench wrote."""

    @property
    def logits(self) -> np.ndarray:
        return pd.read_csv(io.StringIO(self.files["logits.csv"])).logit.to_numpy()


def run_bench(program: Path, vectors: Path, label: str) -> Outcome:
    """Run the vectors in a folder. Any difference is a `CheckError` that starts with `label`."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as results:
        done = subprocess.run([program, vectors, results, str(STALL_PERCENT)], capture_output=True, text=True)
        if done.returncode:
            lines = done.stdout.splitlines() or [f"the bench died with status {done.returncode}"]
            cause = lines[0].removeprefix("FAILED: ") + (f" ({lines[-1]})" if len(lines) > 1 else "")
            error = InputError if done.returncode == 2 else CheckError
            raise error(f"{label}: {cause}.\n{REMEDY}")
        compared = int(re.findall(r"compared (\d+)", done.stdout)[-1])
        return Outcome(compared, {path.name: path.read_text() for path in Path(results).iterdir()})
