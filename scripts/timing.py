"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Callable


def seconds_of(work: Callable, *arguments: object, **keywords: object) -> float:
    started = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - started


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the least seconds of some runs, after one that compiles and warms up."""
    work()
    return min(seconds_of(work) for _ in range(repeats))


def whole_command(*arguments: object) -> tuple[float, float]:
    """Run `trackfpga`, and return its seconds and its peak memory in MB. That starts at the caller's."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "trackfpga", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"`trackfpga {arguments[0]}` failed.")
    return time.perf_counter() - started, usage.ru_maxrss / 1024
