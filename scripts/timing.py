"""What the benchmarks share."""

import io
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

RELEASE = "6dd621e"


def unpack_release(folder: Path) -> Path:
    """Take release 0.1 from this checkout's git history, and return the folder of its source."""
    archive = subprocess.run(["git", "archive", RELEASE, "src"], check=True, stdout=subprocess.PIPE).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


def seconds_of(work: Callable, *arguments: object, **keywords: object) -> float:
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the least seconds of some runs, after one that compiles and warms up."""
    work()
    return min(seconds_of(work) for _ in range(repeats))


class Usage(NamedTuple):
    seconds: float
    cpu: float
    memory: float
    """The peak, in MB. It starts at the caller's."""


def whole_command(*arguments: object, source: Path | None = None) -> Usage:
    """Run `trackfpga`: the installed one, or that in the folder `source`."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "trackfpga", *map(str, arguments)]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment).pid, 0)
    if status:
        sys.exit(f"`trackfpga {arguments[0]}` failed.")
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
