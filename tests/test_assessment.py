"""What a physicist gets from a finished model: ROOT files, covariances, metrics and the page."""

import json

import numpy as np
import pandas as pd
import pytest
import uproot
from support import cli, simulated, small_config
from tiny import NAMES, STORED

from trackfpga import fit_tracks, load_model, simulate_hits
from trackfpga.config import Simulation
from trackfpga.detectors.panda.simulator import simulate_to_root
from trackfpga.methods.kalman.finder import COVARIANCE, PARAMETERS


@pytest.fixture(scope="module")
def digi(tmp_path_factory):
    return simulate_to_root(Simulation(events=12), 2, tmp_path_factory.mktemp("events") / "run")[1]


def test_root_output_equals_the_csv(digi, tmp_path):
    for ending in ("csv", "root"):
        outputs = "-o", tmp_path / f"t.{ending}", "--parameters", tmp_path / f"p.{ending}"
        cli("track", "--model", "panda-fts", digi, *outputs, "--covariance")
    for name, tree in (("t", "hits"), ("p", "tracks")):
        with uproot.open(tmp_path / f"{name}.root") as file:
            assert file[tree].classname == "TTree"
            written = pd.DataFrame(file[tree].arrays(library="np"))
        pd.testing.assert_frame_equal(written, pd.read_csv(tmp_path / f"{name}.csv"), check_like=True)
    assert set(COVARIANCE) < set(written)


def test_the_covariance_describes_the_errors_of_all_five_parameters():
    hits = simulate_hits(Simulation(events=400, particles=1, polar_angle=(2.5, 4.5), secondaries=False), 5)
    model = load_model("panda-fts")
    assert not set(COVARIANCE) & set(fit_tracks(model, hits.head(100))[1])
    tracks = fit_tracks(model.with_settings({"tracks.covariance": True}), hits)[1].query(
        "hits >= 40 and z < 295"
    )
    first = hits.drop_duplicates("event_id").set_index("event_id").loc[tracks.event_id]
    momentum = np.sqrt(first.px**2 + first.py**2 + first.pz**2)
    truth = [first.true_x, first.true_y, first.px / first.pz, first.py / first.pz, first.charge / momentum]
    errors = tracks[list(PARAMETERS)].to_numpy() - np.column_stack(truth)
    covariance = np.empty((len(tracks), 5, 5))
    for name, row, column in zip(COVARIANCE, *np.triu_indices(5), strict=True):
        covariance[:, row, column] = covariance[:, column, row] = tracks[name]
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), errors[:, :, None])[:, :, 0]
    assert np.abs(np.cov(whitened.T) - np.eye(5)).max() < 0.3


def test_evaluate_takes_a_model_and_files_and_matches_tracks_to_particles(digi, tmp_path):
    command = "evaluate", "--model", "panda-fts", digi, "--out", tmp_path
    assert "a beam of 8.9 GeV/c (assumed)" in cli(*command).stdout
    metrics = json.loads((tmp_path / "evaluate/metrics.json").read_text())["network"]
    matches = pd.read_csv(tmp_path / "evaluate/matches.csv")
    assert (matches.found & matches.wanted).sum() == round(metrics["efficiency"] * metrics["particles"]) > 30
    muons = matches[matches.long & matches.found]
    assert (muons.true_charge == np.where(muons.particle_id < 3, -1, 1)).all()
    assert (muons.pdg == -13 * muons.true_charge).all()
    assert "evaluate: up to date" in cli(*command).stderr
    cli(*command, "--set", "conditions.beam_momentum=11.91")
    assert json.loads((tmp_path / "evaluate/metrics.json").read_text())["network"]["measured"] == 0


def test_a_particle_with_no_track_has_a_row_too(digi, tmp_path):
    cli("evaluate", "--model", "panda-fts", digi, "--out", tmp_path, "--set", "tracks.network.min_hits=90")
    matches = pd.read_csv(tmp_path / "evaluate/matches.csv")
    assert len(matches) > 30 and set(matches.track_id) == {-1} and not matches.found.any()


def test_the_report_shows_the_fit_and_the_chosen_event(digi, tmp_path):
    command = "report", "--model", "panda-fts", digi, "--out", tmp_path
    cli(*command, "--event", 7)
    figures = {path.stem for path in tmp_path.glob("report/figures/*.png")}
    assert (
        figures >= {"tracks_7", "edges_7", "pulls", "residuals", "efficiency"} and "tracks_0" not in figures
    )
    assert "Event 99 has no hit" in cli(*command, "--event", 99, status=2).stderr


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_model_is_evaluated_on_files(name, tmp_path):
    folder = STORED / "format-1" / name
    simulated(load_model(folder), 2).to_parquet(tmp_path / "hits.parquet")
    assert (
        "2 events"
        in cli("evaluate", "--model", folder, tmp_path / "hits.parquet", "--out", tmp_path / "o").stdout
    )


def test_what_evaluate_cannot_use_is_refused(digi, hits, tmp_path):
    hits.drop(columns="particle_id").to_parquet(tmp_path / "bare.parquet")
    for arguments, message in (
        (["--model", "panda-fts", digi], "--out"),
        ([digi, digi], "either CONFIG"),
        (["--model", "panda-fts", tmp_path / "bare.parquet", "--out", tmp_path / "o"], "no truth"),
        (
            ["--model", "panda-fts", digi, "--out", tmp_path / "o", "--set", "training.epochs=1"],
            "trained model",
        ),
    ):
        assert message in cli("evaluate", *arguments, status=2).stderr


def test_pandaroots_own_file_serves_a_whole_run(panda_data, tmp_path):
    settings = f"data.evaluate={panda_data}/pandaroot/dpm_digi.root", "hardware.backends=[]"
    options = (part for setting in settings for part in ("--set", setting))
    assert (
        "3 events with 144 hits"
        in cli("run", small_config(tmp_path), "--out", tmp_path / "run", *options).stdout
    )
