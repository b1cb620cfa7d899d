"""Compiles the kernels with DPC++, and runs them."""

import logging
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core import limits
from trackfpga.core.errors import CheckError, MissingToolError
from trackfpga.core.tools import find_tool, run_tool
from trackfpga.hardware.building import cached_program

INSTALL = "`micromamba create -p ~/dpcpp -c conda-forge dpcpp_linux-64=2025.3`, and add ~/dpcpp/bin to PATH"
MOST_RESULTS = 5 * limits.EDGES

log = logging.getLogger(__name__)


def compiler() -> Path:
    return Path(find_tool(["icpx"], f"Install DPC++ (3 GB) with {INSTALL}."))


def build(sources: Path) -> Path:
    def with_icpx(work: Path) -> Path:
        run_tool(
            [str(compiler()), "-fsycl", "-O2", "main.cpp", "-o", "triplets"], work, environment=_environment()
        )
        return work / "triplets"

    files = {path.name: path for path in (sources / "main.cpp", *sorted(sources.glob("*.hpp")))}
    return cached_program(f"sycl {compiler()}", files, with_icpx)


def run(program: Path, hits: np.ndarray, starts: np.ndarray, least: int) -> tuple[np.ndarray, pd.DataFrame]:
    """Return a row of three hits and the logit for each triplet, sorted, and each kernel's cycles."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        header = [len(hits), len(starts) - 1, least, MOST_RESULTS]
        np.concatenate([header, hits.ravel(), starts]).astype(np.int32).tofile(Path(name, "input"))
        try:
            printed = run_tool(
                [str(program), "input", "results", "profile"], Path(name), "sycl", _environment()
            )
        except CheckError as error:
            if "No device of requested type" not in str(error):
                raise
            raise MissingToolError(f"SYCL finds no device. For the CPU's runtime, run {INSTALL}.") from error
        results = np.fromfile(Path(name, "results"), np.int32).reshape(-1, 4).astype(np.int64)
        profile = pd.read_csv(Path(name, "profile"), index_col="kernel")
    shares = profile.div(profile.sum(axis=1), axis=0).rename(
        columns={"busy": "occupancy", "stalled": "stalls"}
    )
    log.info(
        "sycl on "
        f"{printed.strip().splitlines()[-1]}\n\n{shares.to_markdown(tablefmt='github', floatfmt='.1%')}\n"
    )
    return in_order(results), profile


def in_order(results: np.ndarray) -> np.ndarray:
    return results[np.lexsort(results[:, [2, 0, 1]].T)]


def _environment() -> dict[str, str]:
    """What activating conda's environment would set: its libraries, and its runtime for the CPU."""
    prefix = compiler().parents[1]
    own = dict(os.environ)
    for name, path in (("PATH", prefix / "bin"), ("LD_LIBRARY_PATH", prefix / "lib")):
        own[name] = os.pathsep.join(filter(None, [str(path), own.get(name)]))
    if (vendors := prefix / "etc/OpenCL/vendors").is_dir():
        own.setdefault("OCL_ICD_VENDORS", str(vendors))
    return own | {"SYCL_CACHE_PERSISTENT": own.get("SYCL_CACHE_PERSISTENT", "1")}
