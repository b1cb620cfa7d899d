import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, disguised, groups, score_fts

from trackfpga import (
    InputError,
    evaluate,
    fit_tracks,
    load_config,
    load_model,
    read_hits,
    simulate_hits,
    track,
)
from trackfpga.config import Conditions, Simulation, StereoGraph
from trackfpga.detectors.panda import geometry as panda
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.kalman import stereo
from trackfpga.methods.kalman.metrics import track_figures
from trackfpga.methods.kalman.tracking import tracks_of

CONFIG = Path(__file__).parents[1] / "configs/panda-fts.yaml"
BARE = ["event_id", "hit_id", "x", "z", "layer_id", "iso"]


@pytest.fixture(scope="module")
def model():
    return load_model("panda-fts")


@pytest.fixture(scope="module")
def muons():
    return simulate_hits(Simulation(events=300, particles=1, polar_angle=(2.5, 4.5), secondaries=False), 5)


def test_stereo_edges_equal_brute_force(hits):
    rules, few = StereoGraph(neighbours=2), hits[hits.event_id < 6]
    few = few.drop_duplicates(["event_id", "tube_id"]).drop_duplicates(["event_id", "layer_id", "x"])
    few = few.assign(angle=panda.tubes().x_at_y0.to_numpy()[few.tube_id - 1] / few.z)
    few = few[~few.assign(angle=few.angle.round(7)).duplicated(["event_id", "layer_id", "angle"])]
    setup = setup_of(Conditions())
    expected, windows = set(), stereo._windows(stereo._sender_layers(setup, 1), setup, rules.min_momentum)
    for hit in few.itertuples():
        for skip in (0, 1):
            before = few[(few.event_id == hit.event_id) & (few.layer_id == hit.layer_id - 1 - skip)]
            distance = (before.angle - hit.angle).abs()
            nearest = distance[distance <= windows[hit.layer_id - 1, skip]].nsmallest(2)
            expected |= {(hit.event_id, sender, hit.hit_id) for sender in before.hit_id[nearest.index]}
    graphs = stereo.build_stereo_graphs(few, rules, Conditions())
    assert (
        set(zip(graphs.event_id[graphs.edge_graph], *graphs.hit_id[graphs.edge_index], strict=True))
        == expected
    )


def test_the_graph_keeps_a_muons_edges_also_across_a_lost_hit(muons):
    lossy = muons[muons.layer_id % 5 > 0].drop_duplicates(["event_id", "layer_id"])
    layers = set(zip(lossy.event_id, lossy.layer_id, strict=True))
    possible = sum((event, layer + step) in layers for event, layer in layers for step in (1, 2))
    assert len(stereo.build_stereo_graphs(lossy, StereoGraph(), Conditions()).edges) >= 0.999 * possible


def test_fitted_parameters_equal_the_truth_at_the_first_hit(model, muons):
    tracks = fit_tracks(model, muons.drop(columns=["particle_id", "pz"]))[1].query("hits >= 40")
    tracks = tracks[tracks.z < 295].set_index("event_id")
    truth = muons[muons.layer_id == 1].drop_duplicates("event_id").set_index("event_id").loc[tracks.index]
    assert len(tracks) > 250
    charge = truth.charge
    errors = {
        "x": (tracks.x - truth.true_x, 0.008),
        "y": (tracks.y - truth.true_y, 0.1),
        "tx": (tracks.tx - truth.px / truth.pz, 0.0005),
        "ty": (tracks.ty - truth.py / truth.pz, 0.002),
        "q_over_p": (tracks.q_over_p * charge * np.sqrt(truth.px**2 + truth.py**2 + truth.pz**2) - 1, 0.01),
    }
    assert [name for name, (error, limit) in errors.items() if not error.abs().median() < limit] == []
    assert 0.8 < (tracks.chi2 / tracks.ndf).median() < 1.1


def test_a_wrong_isochrone_puts_its_hit_off_the_track(model, muons):
    spoilt = muons.layer_id.isin([7, 41])
    found = track(model, muons.assign(iso=muons.iso.mask(spoilt, (muons.iso + 0.25) % 0.5)))
    assert (found.track_id[spoilt] < 0).mean() > 0.95
    assert (found.track_id[~spoilt] >= 0).mean() > 0.97


def test_noise_and_lost_hits_leave_both_finders_efficient(model):
    figures = evaluate(model, simulate_hits(Simulation(events=200, noise=0.1, inefficiency=0.05), 21))
    for finder in ("network", "classical"):
        own = figures[finder]
        assert own["efficiency"] >= 0.97 and own["ghost_rate"] <= 0.01 and own["clone_rate"] <= 0.01
        assert all(row["low"] <= row["efficiency"] <= row["high"] + 1e-9 for row in own["by_angle"])
        assert sum(row["particles"] for row in own["by_momentum"]) == own["particles"]


def test_tracks_depend_on_neither_truth_nor_row_order_nor_hit_ids(model, hits):
    table = disguised(hits)
    assert groups(track(model, table).merge(table), "old_id") == groups(track(model, hits))
    assert hits.duplicated(["event_id", "tube_id"]).sum() > 100


def test_exact_copies_of_hits_join_their_originals_tracks(model, hits):
    twice = track(model, pd.concat([hits, hits.assign(hit_id=hits.hit_id + 10_000)]))
    assert twice.track_id.tolist() == 2 * track(model, hits).track_id.tolist()


def test_noise_alone_and_lone_hits_give_no_track(model):
    noise = simulate_hits(Simulation(events=5, noise=3), 1).query("particle_id < 0")
    for hits in (noise, noise.head(1), noise.head(1).loc[[noise.index[0]] * 300].assign(hit_id=range(300))):
        on_tracks, tracks = fit_tracks(model, hits)
        assert len(tracks) == 0 and on_tracks.track_id.tolist() == [-1] * len(hits)


def test_the_metrics_see_planted_clones_and_ghosts(model, hits):
    found = tracks_of(model, hits)
    split = np.where((hits.layer_id > 24) & (found.track_id >= 0), found.track_id + 100, found.track_id)
    halves = track_figures(hits, found._replace(track_id=split))
    assert halves["efficiency"] < 0.1 and halves["clone_rate"] > 0.35
    assert track_figures(hits, found._replace(track_id=np.minimum(found.track_id, 0)))["ghost_rate"] > 0.95


def test_pandaroot_events_meet_the_targets_and_our_metrics_equal_the_scorer(
    model, shared, panda_data, tmp_path
):
    hits = read_hits(panda_data / "evtcomplete_digi.root")
    hits[BARE].sample(frac=1, random_state=0).to_csv(tmp_path / "bare.csv", index=False)
    cli("track", "--model", "panda-fts", tmp_path / "bare.csv", "-o", tmp_path / "tracks.csv")
    scored, ours = score_fts(shared, "tracks", tmp_path / "tracks.csv"), evaluate(model, hits)["network"]
    assert {name: ours[name] for name in scored} == pytest.approx(scored)
    assert scored["efficiency"] >= 0.986 and scored["ghost_rate"] <= 0.007 and scored["clone_rate"] <= 0.004
    assert ours["momentum_error"] < 0.0062 and 0.8 < ours["pull_widths"]["q_over_p"] < 1.2
    assert groups(pd.read_csv(tmp_path / "tracks.csv")) == groups(track(model, hits))


def test_a_run_trains_evaluates_and_reports_whole_tracks(tmp_path):
    changes = (
        "simulation.events=120",
        "training.epochs=2",
        "network.width=12",
        "training.split=[0.7, 0.1, 0.2]",
    )
    changes += "quantization.bits=10", "quantization.aware.epochs=1"
    printed = cli(
        "run", CONFIG, "--out", tmp_path, *(part for change in changes for part in ("--set", change))
    ).stdout
    assert "classical baseline" in printed
    info = json.loads(cli("info", tmp_path).stdout)
    assert info["metrics"]["network"]["efficiency"] > 0.8
    assert info["metrics"]["fixed"]["network"]["efficiency"] > 0.8
    figures = {path.stem.rstrip("0123456789") for path in tmp_path.glob("report/figures/*.png")}
    assert figures >= {"tracks_", "edges_", "efficiency"}


def test_what_has_no_meaning_for_a_model_is_refused(hits, tmp_path):
    hits.to_csv(tmp_path / "hits.csv")
    files = tmp_path / "hits.csv", "-o", tmp_path / "out.csv"
    for arguments, message in [
        (["track", "--model", "panda-fts", "--backend", "rtl", *files], "no firmware"),
        (["convert", CONFIG, "--out", tmp_path], "no firmware"),
        (["synth", "--model", "panda-fts", "--out", tmp_path], "no firmware"),
        (["track", "--model", "panda-fts", "--set", "tracking.threshold=0.3", *files], "no effect"),
        (["track", "--model", "panda-thesis", "--parameters", tmp_path / "p.csv", *files], "with no fit"),
        (["track", "--model", "panda-fts", "--parameters", tmp_path / "out.csv", *files], "two tables"),
        (
            [
                "train",
                CONFIG,
                "--out",
                tmp_path,
                "--set",
                "simulation.events=30",
                "--set",
                "training.device=cuda:99",
            ],
            "torch cannot use",
        ),
    ]:
        assert message in cli(*arguments, status=2).stderr
        assert not (tmp_path / "out.csv").exists()
    with pytest.raises(InputError, match="rules out hls and rtl"):
        load_config(CONFIG, ["method=tracklets", "tracks={}", "quantization.skip=true"])
