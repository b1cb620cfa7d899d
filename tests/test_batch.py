"""What a batch system does to a job: missing or damaged caches, signals, links and lost workers."""

import os
import signal
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from support import cli

from trackfpga import CheckError, InputError, executor
from trackfpga.core.table_writing import write_table
from trackfpga.core.tool_caches import redirect_tool_caches
from trackfpga.hardware.building import cached_program

TABLE = pd.DataFrame({"a": [1, 2]})
CSV = "a\n1\n2\n"
LOOP = """
from trackfpga.core.compiling import compiled
from factors import FACTOR

@compiled
def scaled(value):
    return FACTOR * value

print(scaled(7), sum(scaled.stats.cache_hits.values()))
"""


def python(folder, *arguments, **options):
    """Start Python with a temporary folder of its own, and in a process group of its own, as a shell does."""
    (folder / "tmp").mkdir(exist_ok=True)
    env = os.environ | {"TMPDIR": str(folder / "tmp")} | options.pop("env", {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **pipes)


def run_loop(folder, cache, factor=6):
    """Return the loop's result, and whether it came from the cache."""
    if not (folder / "loop.py").exists():
        (folder / "loop.py").write_text(LOOP)
    (folder / "factors.py").write_text(f"FACTOR = {factor}")
    printed, errors = python(folder, "-B", "loop.py", env={"XDG_CACHE_HOME": str(cache)}).communicate()
    assert not errors and not list(folder.glob("tmp/*")) and not (folder / "__pycache__").exists()
    return tuple(map(int, printed.split()))


def until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def test_a_loop_is_compiled_again_after_damage_or_a_change_in_what_it_imports(tmp_path):
    cache = tmp_path / "cache"
    assert run_loop(tmp_path, cache) == (42, 0)
    (entry,) = cache.rglob("*.nbc")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:1024] + bytes(4096) + whole[5120:])
    assert run_loop(tmp_path, cache) == (42, 0)
    assert run_loop(tmp_path, cache) == (42, 1)
    assert run_loop(tmp_path, cache, factor=10) == (70, 0)


def test_loops_and_benches_run_with_no_place_for_a_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    assert run_loop(tmp_path, tmp_path / "file/cache") == (42, 0)

    def build(work):
        builds.append(work)
        (work / "bench").write_text("#!/bin/sh\necho ran")
        (work / "bench").chmod(0o755)
        return work / "bench"

    builds = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file/cache"))
    assert [subprocess.check_output(cached_program("uncached", {}, build)) for _ in range(2)] == [
        b"ran\n"
    ] * 2
    assert len(builds) == 1


def test_other_tools_get_a_cache_only_where_the_users_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for cache, redirected in (("cache", False), ("file/cache", True)):
        monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path / cache)})
        redirect_tool_caches()
        assert ("POCL_CACHE_DIR" in os.environ) == redirected


@pytest.mark.parametrize("exists", [True, False])
def test_an_output_is_written_through_a_link(tmp_path, exists):
    (tmp_path / "store").mkdir()
    if exists:
        (tmp_path / "store/data").write_text("earlier")
    (tmp_path / "out.csv").symlink_to("store/data")
    write_table(TABLE, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").is_symlink()
    assert [path.read_text() for path in tmp_path.glob("store/*")] == [CSV]


def test_simulate_writes_through_a_link(tmp_path):
    (tmp_path / "run.csv").symlink_to("stored")
    for seed in (1, 2):
        cli("simulate", "--detector", "redvid", "--events", 1, "--seed", seed, "-o", tmp_path / "run")
    assert (tmp_path / "run.csv").is_symlink() and (tmp_path / "stored").read_text().startswith("event_id")


def test_an_output_keeps_its_permissions_and_a_protected_one_is_kept(tmp_path, monkeypatch):
    (out := tmp_path / "out.csv").touch(0o640)
    write_table(TABLE, out)
    assert stat.S_IMODE(out.stat().st_mode) == 0o640
    out.chmod(0o440)
    monkeypatch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o200)  # noqa: PTH116 (for root)
    with pytest.raises(InputError, match="Permission denied"):
        write_table(TABLE.head(1), out)
    assert out.read_text() == CSV


def test_a_named_pipe_gets_the_table(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    read = []
    (reader := threading.Thread(target=lambda: read.append(pipe.read_text()), daemon=True)).start()
    write_table(TABLE, pipe)
    reader.join()
    assert read == [CSV] and pipe.is_fifo()


def test_the_standard_output_is_appended_to(tmp_path, capfd):
    os.write(1, b"earlier\n")
    (tmp_path / "out.csv").symlink_to("/dev/fd/1")
    write_table(TABLE, tmp_path / "out.csv")
    assert capfd.readouterr().out == f"earlier\n{CSV}"


def test_sigterm_leaves_no_partial_file(tmp_path):
    (tmp_path / "out").mkdir()
    process = python(tmp_path, "-m", "trackfpga", "simulate", "--events", 10**7, "-o", "out/run")
    until(lambda: any(own.stat().st_size > 1 << 20 for own in tmp_path.glob("out/*/*.root")), process)
    process.terminate()
    process.terminate()  # as `timeout` does
    assert process.communicate() == ("", "") and process.returncode == 128 + signal.SIGTERM
    assert not [*tmp_path.glob("out/*"), *tmp_path.glob("tmp/*")]


def test_sigterm_ends_a_stage_and_the_tools_that_its_threads_wait_for(tmp_path):
    code = """
from trackfpga import RunFolder
from trackfpga.core.tools import parallel_map, run_tool

def work(out):
    parallel_map(lambda _: run_tool(["sh", "-c", "touch started; exec sleep 1000"], out), range(9), "tools")

with RunFolder("run") as folder:
    folder.stage("long", work, settings={})
"""
    process = python(tmp_path, "-c", code)
    until((tmp_path / "run/.long.partial/started").exists, process)
    tools = psutil.Process(process.pid).children()
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert {path.name for path in tmp_path.glob("run/*")} <= {".lock"}
    assert tools and not any(tool.is_running() for tool in tools)


@pytest.fixture
def cluster():
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "3s"})
    with impatient, LocalCluster(n_workers=1, threads_per_worker=1, **options) as own:
        yield own


def test_a_dask_job_ends_once_no_worker_is_left(cluster):
    with executor(dask=cluster.scheduler_address, dask_wait=0.1) as workers:
        assert workers.submit(abs, -1).result() == 1
        cluster.scale(0)
        while cluster.scheduler.workers:
            time.sleep(0.02)
        with pytest.raises(CheckError, match="no worker for"):
            workers.submit(abs, -1).result()


def test_a_dask_job_goes_on_when_a_worker_comes_in_time(cluster):
    cluster.scale(0)
    while cluster.scheduler.workers:
        time.sleep(0.02)
    with executor(dask=cluster.scheduler_address) as workers:
        threading.Timer(1, cluster.scale, [1]).start()
        assert workers.submit(abs, -1).result() == 1


def test_a_dask_job_ends_with_its_scheduler(cluster):
    with executor(dask=cluster.scheduler_address) as workers:
        chunk = workers.submit(time.sleep, 1)
        cluster.sync(cluster.scheduler.close)
        with pytest.raises(CheckError, match="is gone"):
            chunk.result()


@pytest.mark.parametrize("moment", ["starting", "working"])
def test_ctrl_c_on_a_local_cluster_prints_no_traceback(tmp_path, moment):
    code = """
import pathlib, time, trackfpga

try:
    with trackfpga.executor(1, "local") as workers:
        workers.submit(lambda: (pathlib.Path("working").touch(), time.sleep(1000))).result()
except KeyboardInterrupt:
    print("interrupted")
"""
    process = python(tmp_path, "-c", code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    children = psutil.Process(process.pid).children
    until(Path(tmp_path, "working").exists if moment == "working" else lambda: len(children()) > 1, process)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate() == ("interrupted\n", "")
    assert not list(tmp_path.glob("tmp/trackfpga-*"))
