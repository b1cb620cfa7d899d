"""Finds and runs other programs."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from trackfpga.core.errors import CheckError, MissingToolError
from trackfpga.core.progress import progress
from trackfpga.core.signals import exit_if_signalled, signals_as_exits

Job = TypeVar("Job")
Result = TypeVar("Result")

# Yosys ends the process on an error, so it gets one of its own.
_YOSYS = "import sys; from pyosys import libyosys as y; y.run_pass(sys.argv[1], y.Design())"
# What a tool gets to return its licence, between being asked to end and being killed.
GRACE_SECONDS = 5

log = logging.getLogger(__name__)


def find_tool(names: Sequence[str], remedy: str) -> str:
    """Return the first of `names` that is on PATH."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise MissingToolError(f"Found no {' or '.join(f'`{name}`' for name in names)} on PATH. {remedy}")


def run_tool(
    command: Sequence[str], folder: Path, name: str | None = None, environment: dict[str, str] | None = None
) -> str:
    """Run `command` in `folder`, and return all that it printed."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            printed = _output_of(process)
        finally:
            process.terminate()
    if process.returncode:
        raise CheckError(f"{name or Path(command[0]).name} {_failure(process.returncode, printed)}")
    return printed


def _output_of(process: subprocess.Popen) -> str:
    while True:
        exit_if_signalled()
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=0.2)[0]


def run_logged(command: Sequence[str], folder: Path, log_file: Path, seconds: float) -> None:
    """Run a long job in `folder`, and pass what it prints to `log_file` and to the logger as it comes.

    However the job ends, its process group ends with it. It raises `TimeoutError` after `seconds`.
    """
    deadline = time.monotonic() + seconds
    # A file, unlike a pipe, cannot be held open by a child that outlives the tool.
    with log_file.open("wb") as sink, log_file.open(errors="replace") as printed, signals_as_exits():
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, start_new_session=True
        )
        unfinished = ""
        try:
            while process.returncode is None:
                exit_if_signalled()
                if time.monotonic() > deadline:
                    raise TimeoutError
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.1)
                *lines, unfinished = (unfinished + printed.read()).split("\n")
                for line in lines:
                    log.info(line)
        finally:
            _end_group(process)
        if unfinished:
            log.info(unfinished)
    if process.returncode:
        failure = _failure(process.returncode, log_file.read_text(errors="replace"))
        raise CheckError(f"{Path(command[0]).name} {failure}")


def _failure(status: int, output: str) -> str:
    lines = output.strip().splitlines() or ["it printed nothing"]
    # Vendor logs say "0 errors" long before the line that starts with the word.
    errors = [line for line in lines if line.startswith("ERROR")]
    cause = (errors or [line for line in lines if "error" in line.lower()] or lines[-1:])[0]
    ending = f"was killed by signal {-status}" if status < 0 else f"failed with status {status}"
    return f"{ending}: {cause.strip()}"


def _end_group(process: subprocess.Popen) -> None:
    try:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def yosys_folder() -> Path:
    spec = find_spec("pyosys")
    if not spec or not spec.origin:
        raise MissingToolError("Yosys is not installed. Run `pip install pyosys`.")
    return Path(spec.origin).parent


def run_yosys(script: str, folder: Path) -> str:
    """Run Yosys commands in `folder`, and return the log."""
    yosys_folder()
    return run_tool([sys.executable, "-c", _YOSYS, script], folder, "Yosys")


def parallel_map(work: Callable[[Job], Result], jobs: Iterable[Job], label: str) -> list[Result]:
    """Do jobs that spend their time in other programs, one for each processor."""
    jobs = list(jobs)
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(progress(pool.map(work, jobs), label, unit="job", total=len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)
