"""No command loses a user's file or a trained model, and a run folder says what is out of date."""

import json
import os
import shutil

import pytest
import uproot
from support import cli, small_config
from tiny import NAMES, STORED

from trackfpga import RunFolder, load_model
from trackfpga.core.files import file_hash
from trackfpga.workflow import Firmware

QUICK = ["--set", "training.epochs=1", "--set", "simulation.events=30"]
SIMULATIONS = {
    "run_digi.root": [],
    "run_sim.root": [],
    "run.parquet": ["--set", "simulation.rate=1"],
    "run.csv": ["--detector", "redvid"],
}


def simulate(folder, name, *more, status=0):
    return cli("simulate", "--events", 3, "-o", folder / "run", *SIMULATIONS[name], *more, status=status)


def copy_simulated(folder, name):
    """The copies bear no record of their origin."""
    simulate(folder / "elsewhere", name)
    for path in folder.glob("elsewhere/run*"):
        shutil.copyfile(path, folder / path.name)


def hashes(folder):
    return {path: file_hash(path) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", SIMULATIONS)
def test_simulate_keeps_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("a year of beam time")
    assert f"{name} would be overwritten" in simulate(tmp_path, name, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a year of beam time"]


@pytest.mark.parametrize("name", SIMULATIONS)
@pytest.mark.parametrize("attributes", [True, False])
def test_simulate_replaces_its_own_files_unless_they_were_changed(tmp_path, monkeypatch, name, attributes):
    if not attributes:
        monkeypatch.delattr(os, "setxattr", raising=False)
    simulate(tmp_path, name)
    first = (tmp_path / name).read_bytes()
    simulate(tmp_path, name, "--seed", 2)
    assert (tmp_path / name).read_bytes() != first
    (tmp_path / name).write_bytes(first)
    before = hashes(tmp_path)
    simulate(tmp_path, name, "--seed", 2, status=2)
    assert hashes(tmp_path) == before


@pytest.mark.parametrize("name", SIMULATIONS)
def test_with_no_record_simulate_replaces_only_the_same_events(tmp_path, name):
    copy_simulated(tmp_path, name)
    simulate(tmp_path, name, "--seed", 2, status=2)
    simulate(tmp_path, name)


def test_simulate_replaces_the_files_of_the_first_release(tmp_path):
    copy_simulated(tmp_path, "run_sim.root")
    points = uproot.open(tmp_path / "run_sim.root")["pndsim"].arrays(["FTSPoint_"], library="np")
    for compression, status in ((uproot.ZLIB(1), 2), (uproot.ZSTD(1), 0)):  # It wrote no particles.
        with uproot.recreate(tmp_path / "run_sim.root", compression=compression) as file:
            file.mktree("pndsim", {"FTSPoint_": "int32"}).extend(points)
        simulate(tmp_path, "run_sim.root", "--seed", 2, status=status)


def test_the_record_of_conditions_keeps_a_users_file(tmp_path):
    simulate(tmp_path, "run_digi.root")
    (mine := tmp_path / "fits.conditions.json").write_text('{"shift": "night"}')
    outputs = "-o", tmp_path / "hits.csv", "--parameters", tmp_path / "fits.csv"
    result = cli("track", "--model", "panda-fts", tmp_path / "run_digi.root", *outputs, status=2)
    assert mine.name in result.stderr and mine.read_text() == '{"shift": "night"}'


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on a user's files, which lie in a folder that has a stage's name."""
    folder = tmp_path_factory.mktemp("trained")
    cli("simulate", "--events", 30, "--seed", 5, "-o", folder / "run/train/mine")
    data = "--set", f"data.train={folder / 'run/train'}"
    cli("evaluate", small_config(folder), "--out", folder / "run", *QUICK, *data)
    return folder


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained / "run", tmp_path / "run")


def command(name, run, *settings, status=0):
    changes = [word for setting in settings for word in ("--set", setting)]
    return cli(name, small_config(run.parent), "--out", run, *QUICK, *changes, status=status).stderr


def stale(run):
    stages = json.loads(cli("info", run).stdout)["stages"]
    return {name: own["why"] for name, own in stages.items() if own["stale"]}


def test_a_forgotten_setting_is_named_and_the_model_is_kept(run):
    weights = load_model(run).segments[1].stored()
    log = command("train", run)
    assert "The stage hits runs again: it no longer reads mine_digi.root, mine_sim.root" in log
    outdated = log.partition("That outdates ")[2].partition(".")[0].split(", ")
    assert sorted(outdated) == ["evaluate", "graphs", "holdout", "model", "quantize", "train"]
    assert log.count("runs again") == 1 and f"kept in {run / 'replaced/model-1'}" in log
    assert load_model(run / "replaced/model-1").segments[1].stored() == weights
    assert load_model(run).segments[1].stored() != weights
    assert stale(run).keys() == {"evaluate"}

    assert "`training.epochs` went from 1 to 2" in command("train", run, "training.epochs=2")
    assert load_model(run / "replaced/model-1").segments[1].stored() == weights
    assert len(json.loads(cli("info", run).stdout)["replaced"]) == 2


def test_a_new_threshold_keeps_no_copy_of_the_same_weights(run):
    log = command("train", run, f"data.train={run / 'train'}", "tracking.threshold=0.3")
    assert "`tracking.threshold=0.3` is new" in log and "Warning" not in log
    assert not (run / "replaced").exists()


def test_info_marks_the_stages_that_rest_on_a_changed_one(run):
    assert stale(run) == {}
    command("preprocess", run, f"data.train={run / 'train'}", "graphs.max_slope=1")
    causes = stale(run)
    assert causes.keys() == {"train", "quantize", "model", "evaluate"} and "graphs" in causes["train"]
    (run / "hits/hits.parquet").unlink()
    assert "hits.parquet is missing" in stale(run)["hits"] and "graphs" in stale(run)


def test_info_marks_firmware_of_other_settings_or_weights(run, monkeypatch):
    monkeypatch.setattr("trackfpga.workflow.firmware.write_project", lambda *_: None)
    monkeypatch.setattr("trackfpga.workflow.firmware.verify", lambda *_: {})
    with RunFolder(run) as folder:
        Firmware.of_stored(folder, str(run), {}).project("rtl")
    assert stale(run) == {}
    command("train", run, f"data.train={run / 'train'}", "hardware.lanes=3")
    assert stale(run)["rtl"] == "`hardware.lanes` went from 2 to 3"
    command("train", run, f"data.train={run / 'train'}", "seed=2")
    assert stale(run)["rtl"] == "it was made from another model"


def test_an_upgrade_is_no_cause_to_keep_a_model_or_to_call_its_stages_stale(tmp_path):
    run = shutil.copytree(STORED / "format-1" / NAMES[0], tmp_path / "run")
    assert stale(run) == {}
    assert "model: running" in cli("train", run / "config.yaml", "--out", run).stderr
    assert not (run / "replaced").exists()


def test_training_data_in_a_stages_folder_survive_and_are_read_alone(run):
    before = {path: file_hash(path) for path in run.glob("train/*.root")}
    assert "running" not in command("train", run, f"data.train={run / 'train'}")
    log = command("train", run, f"data.train={run / 'train'}", "training.epochs=2")
    assert "hits: up to date" in log and "train: running" in log
    assert len(before) == 2 and before.items() <= hashes(run).items()


@pytest.mark.parametrize("file", ["hits/hits.parquet", "holdout/hits.parquet", "hits"])
def test_a_stage_never_replaces_an_input(run, file):
    before = hashes(run / file.split("/")[0])
    assert str(run / file) in command("train", run, f"data.train={run / file}", status=2)
    assert hashes(run / file.split("/")[0]) == before


def test_a_result_that_the_user_changed_is_kept(run):
    (run / "evaluate/metrics.json").write_text("with my notes")
    assert "replaced/evaluate-1" in command("evaluate", run, f"data.train={run / 'train'}")
    assert [path.read_text() for path in run.glob("replaced/evaluate-1/*")] == ["with my notes"]


def test_a_ruinous_quantization_is_said_again_with_each_use(tmp_path):
    run = [small_config(tmp_path), "--out", tmp_path / "run", "--set", "quantization.bits=3"]
    assert "of AUC on" in cli("train", *run).stderr
    cli("simulate", "--events", 3, "-o", tmp_path / "new")
    command = ["track", "--model", tmp_path / "run", tmp_path / "new_digi.root", "-o", tmp_path / "out.csv"]
    assert "This model lost" in cli(*command, "--backend", "fixed").stderr
    assert "This model lost" not in cli(*command).stderr


def test_a_users_own_manifest_is_no_damaged_stage(tmp_path):
    cli("preprocess", small_config(tmp_path), "--out", tmp_path / "run", *QUICK)
    (tmp_path / "run/data").mkdir()
    (tmp_path / "run/data/manifest.json").write_text('{"files": ["a"]}')
    assert "damaged" not in cli("info", tmp_path / "run").stdout
    (tmp_path / "run/hits/manifest.json").write_text("{")
    assert "damaged" in cli("info", tmp_path / "run").stdout
