"""Finds and runs other programs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from trackfpga.errors import CheckError, MissingToolError
from trackfpga.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

# Yosys ends the process on an error, so it gets one of its own.
_YOSYS = "import sys; from pyosys import libyosys as y; y.run_pass(sys.argv[1], y.Design())"


def find_tool(names: Sequence[str], remedy: str) -> str:
    """Return the first of `names` that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise MissingToolError(f"Found no {' or '.join(f'`{name}`' for name in names)} on PATH. {remedy}")


def run_tool(command: Sequence[str], folder: Path, name: str | None = None) -> str:
    """Run `command` in `folder`, and return all that it printed."""
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    if done.returncode:
        lines = done.stdout.splitlines() or ["it printed nothing"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise CheckError(
            f"{name or Path(command[0]).name} failed with status {done.returncode}: {cause.strip()}"
        )
    return done.stdout


def yosys_folder() -> Path:
    spec = find_spec("pyosys")
    if not spec or not spec.origin:
        raise MissingToolError("Yosys is not installed. Run `pip install pyosys`.")
    return Path(spec.origin).parent


def run_yosys(script: str, folder: Path) -> str:
    """Run Yosys commands in `folder`, and return the log."""
    yosys_folder()
    return run_tool([sys.executable, "-c", _YOSYS, script], folder, "Yosys")


def side_by_side(work: Callable[[Job], Result], jobs: Iterable[Job], label: str) -> list[Result]:
    """Do jobs that spend their time in other programs, one for each processor."""
    jobs = list(jobs)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(progress(pool.map(work, jobs), label, unit="core", total=len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
