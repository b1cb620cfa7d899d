import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from support import cli, small_config

import trackfpga

pytestmark = pytest.mark.usefixtures("quick_figures")


def stages_run(result):
    return re.findall(r"(\w+): running", result.stderr)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    cli("simulate", "--detector", "panda-fts", "--events", 100, "--seed", 3, "-o", folder / "train")
    cli("simulate", "--events", 15, "--seed", 4, "-o", folder / "test")
    return folder


@pytest.fixture(scope="module")
def on_files(folder):
    """The arguments of a run from ROOT files."""
    files = [
        "--set",
        f"data.train={folder / 'train_digi.root'}",
        "--set",
        f"data.evaluate={folder / 'test_digi.root'}",
    ]
    return [small_config(folder), "--out", folder / "run", *files, "--set", "hardware.lanes=1"]


def test_each_command_adds_its_stages_from_root_files_to_synthesis(folder, on_files):
    assert stages_run(cli("preprocess", *on_files)) == ["holdout", "hits", "graphs"]
    assert stages_run(cli("train", *on_files)) == ["train", "quantize", "model"]
    assert stages_run(cli("synth", *on_files)) == ["rtl", "synth"]
    result = cli("run", *on_files)
    assert stages_run(result) == ["evaluate", "hls", "report"]
    assert re.search(r"scores of rtl that differ from fixed +\| 0 of [\d,]+ ", result.stdout)
    assert stages_run(cli("run", *on_files)) == []

    synth = json.loads((folder / "run/synth.json").read_text())
    (core,) = synth["cores"]
    assert all((folder / "run" / name).is_file() for name in synth["sources"])
    assert synth["interval_cycles"] == 98  # an edge a cycle, with no gap between graphs
    assert 2 * 98 < synth["latency_cycles"] < 400
    assert 500 < synth["lut"] == core["lut"] == sum(block["lut"] for block in core["blocks"].values())
    assert 1 < synth["delay_ns"] < 4
    assert synth["compared"] > 1000 and synth["mismatches"] == 0
    assert (synth["evidence"]["lut"], synth["evidence"]["latency_cycles"]) == ("yosys", "rtl-simulation")
    assert json.loads(cli("info", folder / "run").stdout)["synth"]["lut"] == synth["lut"]

    assert stages_run(cli("evaluate", *on_files, "--set", "tracking.threshold=0.3")) == ["model", "evaluate"]
    assert "graphs" in stages_run(cli("preprocess", *on_files, "--set", "graphs.max_slope=1"))


def test_the_shipped_model_tracks_files_without_truth(folder, tmp_path):
    cli("ingest", folder / "test_digi.root", "-o", tmp_path / "hits.csv")
    hits = pd.read_csv(tmp_path / "hits.csv")[["event_id", "hit_id", "x", "z", "layer_id", "iso"]]
    lonely = hits.head(1).assign(event_id=99)
    pd.concat([hits, lonely]).to_csv(tmp_path / "bare.csv")
    result = cli("track", "--model", "panda-thesis", tmp_path / "bare.csv", "-o", tmp_path / "tracks.csv")
    assert "truth filters are skipped" in result.stderr
    tracks = pd.read_csv(tmp_path / "tracks.csv")
    assert len(tracks.drop_duplicates(["event_id", "hit_id"])) == len(hits) + 1
    assert (tracks.track_id >= 0).mean() > 0.4
    assert tracks.track_id.iloc[-1] == -1
    assert json.loads(cli("info", "panda-thesis").stdout)["segments"]["1"]["shape"]["units"][
        "edge_block"
    ] == [8, 8, 2]


def test_bad_input_gets_status_2_and_no_output(folder, tmp_path):
    config, out = small_config(tmp_path), tmp_path / "out.csv"
    (tmp_path / "empty.csv").write_text("event_id,hit_id,x,z,layer_id,iso\n")
    (tmp_path / "bare_digi.root").write_bytes((folder / "test_digi.root").read_bytes())
    for arguments, message in [
        (["run", config, "--set", "network.depth=3"], "unknown key `network.depth`"),
        (["run", tmp_path / "absent.yaml"], "absent.yaml"),
        (
            [
                "train",
                config,
                "--out",
                tmp_path / "run",
                "--set",
                f"data.train={tmp_path / 'bare_digi.root'}",
            ],
            "no truth",
        ),
        (["track", "--model", "panda-thesis", tmp_path / "empty.csv", "-o", out], "no hits in"),
        (["track", "--model", "panda", folder / "test_digi.root", "-o", out], "neither a shipped model"),
        (["ingest", tmp_path / "empty.csv", "-o", tmp_path / "empty.csv"], "is an input too"),
        (["convert", "--model", "panda-thesis"], "--model with --out"),
        (
            ["convert", "--model", "panda-thesis", "--out", tmp_path, "--set", "graphs.max_slope=1"],
            "train again",
        ),
    ]:
        assert message in cli(*arguments, status=2).stderr
        assert not out.exists()


def test_files_of_another_detector_are_refused(panda_data, tmp_path):
    for path in (panda_data / "not_fts").glob("*.root"):
        arguments = small_config(tmp_path), "--out", tmp_path / "run", "--set", f"data.evaluate={path}"
        result = cli("run", *arguments, status=2)
        assert path.name in result.stderr
        assert "train" not in stages_run(result)


def test_a_missing_compiler_gets_status_3(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    arguments = (
        "--model",
        "panda-thesis",
        "--backend",
        "hls",
        "--out",
        tmp_path,
        "--set",
        "hardware.max_nodes=7",
    )
    assert "g++" in cli("convert", *arguments, status=3).stderr


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "trackfpga", "--help"], capture_output=True, text=True
    )
    assert "synth" in done.stdout
    assert not re.search(r"\b(torch|numpy|pandas)\b", done.stderr)


def test_every_public_name_can_be_called():
    assert [name for name in trackfpga.__all__ if not callable(getattr(trackfpga, name))] == []
