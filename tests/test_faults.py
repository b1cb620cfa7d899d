"""Kills, full disks and damaged files: no finished result is lost, and nothing partial is taken for whole."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support import ROOT, cli, simulated
from tiny import STORED, shrunk

from trackfpga import Run, RunFolder, load_config, load_model, verify, write_project
from trackfpga.config import override
from trackfpga.core.files import file_hash
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.rtl.simulation import build
from trackfpga.workflow import folder as folders

pytestmark = pytest.mark.usefixtures("quick_figures")
STAGES = ["hits", "graphs", "holdout", "train", "quantize", "model", "evaluate", "rtl", "synth", "report"]
# Each child is killed in one stage, after its files are written and half of one is cut off.
KILLER = """
import gc, os, signal, sys
gc.disable()
import torch._dynamo, trackfpga.report, trackfpga.methods.interaction.report  # once, for all children
from stand_ins import mapped_core
from trackfpga import Run, RunFolder, load_config
from trackfpga.hardware import figures
from trackfpga.workflow import folder

def dying(path, content):
    if content["stage"] == stage:
        os.truncate(path.parent / min(content["outputs"]), 10)
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, content)

figures.map_core = mapped_core
trackfpga.report.write_page = lambda material, out: (out / "report.html").write_text("a page to cut off")
write, folder.write_json = folder.write_json, dying
for stage in sys.argv[3:]:
    if not (child := os.fork()):
        with RunFolder(sys.argv[2]) as run:
            Run(load_config(sys.argv[1]), run).report
        os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL, stage
    assert not os.path.exists(f"{sys.argv[2]}/{stage}"), stage
"""


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    changes = {
        "hardware.backends": ["rtl"],
        "training.starts": 2,
        "training.epochs": 12,
        "quantization.aware.epochs": 2,
    }
    settings = override(shrunk(load_config(ROOT / "configs/quickstart.yaml")), changes)
    (path := tmp_path_factory.mktemp("faults") / "tiny.yaml").write_text(
        settings.model_dump_json(exclude_defaults=True)
    )
    return path


@pytest.fixture(scope="module")
def undisturbed(config):
    cli("convert", config, "--out", config.with_name("run"))
    cli("evaluate", config, "--out", config.with_name("run"))
    return config.with_name("run")


@pytest.fixture
def run(undisturbed, tmp_path):
    return shutil.copytree(undisturbed, tmp_path / "run")


def results(folder, *stages):
    files = (path for stage in stages for path in (folder / stage).rglob("*") if path.is_file())
    return {path.relative_to(folder): file_hash(path) for path in files if path.name != folders.MANIFEST}


@contextmanager
def disk_with_room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.slow
def test_a_run_killed_in_every_stage_ends_with_the_same_model_and_verilog(config, undisturbed, tmp_path):
    subprocess.run([sys.executable, "-c", KILLER, config, tmp_path, *STAGES], cwd=ROOT / "tests", check=True)
    log = cli("run", config, "--out", tmp_path).stderr
    assert [line for line in log.splitlines() if "running" in line] == ["report: running"]
    assert results(tmp_path, "model", "evaluate", "rtl") == results(undisturbed, "model", "evaluate", "rtl")
    assert not list(tmp_path.glob(".*.partial"))


@pytest.mark.parametrize(("epoch", "damaged"), [(0, False), (6, False), (6, True)])
def test_interrupted_training_goes_on_from_its_last_epoch_to_the_same_weights(
    config, undisturbed, tmp_path, epoch, damaged
):
    heard = []

    def interrupt(segment, number, loss):
        heard.append(number)
        if len(heard) == epoch + 1:
            raise KeyboardInterrupt

    with RunFolder(tmp_path) as folder:
        with pytest.raises(KeyboardInterrupt):
            Run(load_config(config), folder, interrupt).train  # noqa: B018
        for state in tmp_path.glob(".train.partial/.resume/*/*") if damaged else ():
            state.write_bytes(state.read_bytes()[:-4] + b"junk")
        Run(load_config(config), folder, interrupt).train  # noqa: B018
    assert heard == [*range(epoch + 1), *range(0 if damaged else epoch + 1, 12)]
    assert results(tmp_path, "train") == results(undisturbed, "train")


def test_a_full_disk_loses_no_earlier_result(config, run, undisturbed, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would keep a .pyc that was cut short
    simulated(load_model(run), 50).to_parquet(tmp_path / "hits.parquet")
    (tmp_path / "tracks.csv").write_text("earlier")
    with disk_with_room_for(2000):
        for command in (
            ["train", config, "--out", run, "--set", "seed=2"],
            ["train", config, "--out", run, "--set", "training.epochs=2"],
            ["convert", config, "--out", run, "--set", "hardware.lanes=2"],
            ["track", "--model", run, tmp_path / "hits.parquet", "-o", tmp_path / "tracks.csv"],
            ["simulate", "--events", 20, "-o", tmp_path / "new"],
        ):
            assert "File too large" in cli(*command, status=2).stderr
    assert (
        results(run, *STAGES) == results(undisturbed, *STAGES)
        and (tmp_path / "tracks.csv").read_text() == "earlier"
    )
    assert {path.name for path in tmp_path.iterdir()} == {"run", "hits.parquet", "tracks.csv"}
    assert "running" not in cli("convert", config, "--out", run).stderr


@pytest.mark.parametrize(
    "file",
    [
        "hits/hits.parquet",
        "graphs/train1.npz",
        "train/manifest.json",
        "model/model.json",
        "rtl/src/segment1_core.v",
    ],
)
def test_a_damaged_file_is_made_again(config, run, undisturbed, file):
    os.truncate(run / file, 40)
    assert f"{file.split('/')[0]}: running" in cli("convert", config, "--out", run).stderr
    assert results(run, *STAGES) == results(undisturbed, *STAGES)


@pytest.mark.parametrize("part", ["weight", "design"])
def test_a_model_with_one_changed_number_is_not_used(run, part):
    stored = json.loads((run / "model/model.json").read_text())
    stored["segments"]["1"]["fixed"]["layers"]["edge_block.0"]["biases"][0] += part == "weight"
    stored["design"]["graphs"]["max_slope"] += part == "design"
    (run / "model/model.json").write_text(json.dumps(stored))
    assert "is damaged" in cli("info", run / "model", status=2).stderr


def test_firmware_of_an_earlier_model_is_pointed_out(config, run):
    assert "Warning" not in cli("verify", run).stderr
    assert "rtl: up to date" in cli("convert", "--model", run, "--out", run).stderr
    assert json.loads(cli("info", run / "rtl").stdout)["stage"] == "rtl"
    cli("evaluate", config, "--out", run, "--set", "tracking.threshold=0.4")
    assert "is not of the model beside it" in cli("verify", run).stderr


def test_a_damaged_program_in_the_cache_is_built_again(tmp_path):
    model = load_model(STORED / "format-1/velo-triplet").with_settings({"hardware.lanes": 5})
    write_project(model, "rtl", tmp_path / "rtl")
    os.truncate(build(tmp_path / "rtl", cores_of(model)[0].field_map, "cxxrtl").program, 500)
    assert verify(tmp_path / "rtl")["compared"] > 0


def test_a_second_process_is_kept_out_until_the_first_has_died(config, run):
    code = (
        "import sys, trackfpga.workflow.folder as f\nwith f.RunFolder(sys.argv[1]): "
        "print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code, run], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdout.readline()
        assert "Another run" in cli("train", config, "--out", run, status=2).stderr
        first.send_signal(signal.SIGKILL)
    assert "running" not in cli("train", config, "--out", run).stderr
