"""What each release stored must open in every later one."""

import json
import shutil

import pandas as pd
import pytest
from support import cli
from tiny import NAMES, STORED

from trackfpga import load_config, load_model, predict, read_hits, track
from trackfpga.core.files import FORMAT_VERSION
from trackfpga.workflow import folder as folders

FOLDERS = [STORED / f"format-{version}" / name for version in range(1, FORMAT_VERSION + 1) for name in NAMES]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_stored_model_gives_the_answers_that_it_gave(folder):
    model, hits, config = (
        load_model(folder),
        read_hits(folder / "hits.parquet"),
        load_config(folder / "config.yaml"),
    )
    assert config.design == model.design
    # Ties in HDBSCAN, and the last digits of a fit, depend on the processor.
    for job in [predict] if config.method in ("transformer", "kalman") else [predict, track]:
        found = job(model, hits, "fixed" if config.has_integers else "torch")
        pd.testing.assert_frame_equal(
            found, pd.read_parquet(folder / f"{job.__name__}.parquet"), rtol=0, atol=1e-5
        )


@pytest.mark.parametrize("folder", FOLDERS[:: len(NAMES)], ids=lambda folder: folder.parent.name)
def test_a_stored_run_is_described_and_carries_on_without_training_again(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "version", lambda package: "99.0")
    run = shutil.copytree(folder, tmp_path / "run")
    described = json.loads(cli("info", run).stdout)
    assert {"hits", "graphs", "train", "quantize", "model"} < set(described["stages"]) and described[
        "metrics"
    ]
    log = cli("evaluate", run / "config.yaml", "--out", run, "--set", "tracking.threshold=0.4").stderr
    assert "train: up to date" in log and "evaluate: running" in log


@pytest.mark.parametrize("file", ["model/model.json", "train/manifest.json", "config.yaml"])
def test_a_newer_format_is_refused_by_name(tmp_path, file):
    run = shutil.copytree(FOLDERS[0], tmp_path / "run")
    newer = (
        (run / file)
        .read_text()
        .replace('format_version": 1', 'format_version": 99')
        .replace("version: 1", "version: 99")
    )
    (run / file).write_text(newer)
    command = ["info", run] if file.startswith("model") else ["train", run / "config.yaml", "--out", run]
    assert f"{run / file} has format version 99" in cli(*command, status=2).stderr


def test_every_json_file_of_a_run_has_its_version():
    assert all("format_version" in json.loads(path.read_text()) for path in FOLDERS[0].rglob("*.json"))
