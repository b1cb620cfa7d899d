import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support import cli, disguised, trained

from trackfpga import Config, InputError, evaluate, fit_tracks, load_model, predict, read_hits, track
from trackfpga.detectors.trackml import geometry
from trackfpga.detectors.trackml.simulator import toy_trackml
from trackfpga.methods.following import search
from trackfpga.methods.following.events import Searched
from trackfpga.methods.following.metrics import pixel_figures


@pytest.fixture(scope="module")
def model():
    return load_model("trackml-full")


@pytest.fixture(scope="module")
def events(model):
    """One with a long beam spot, and one with a short one."""
    pytest.importorskip("acts")
    return model.detector.simulate(Config(simulation={"events": 2, "pileup": 25}, seed=5))


def test_the_simulation_has_noise_overlaps_soft_tracks_and_late_starts(events):
    pixels = events[(events.volume_id < 10) & (events.particle_id > 0)]
    particles = pixels.assign(r=np.hypot(pixels.x, pixels.y)).groupby(["event_id", "particle_id"])
    assert set(events.volume_id) == set(geometry.VOLUMES) and (events.particle_id == 0).mean() > 0.3
    assert pixels.duplicated(["event_id", "particle_id", "volume_id", "layer_id"]).mean() > 0.2
    assert 0.3 < particles.pt.first().median() < 0.5 and (particles.r.min() > 100).any()
    assert abs(events.hit_id.corr(events.particle_id)) < 0.05


def test_simulated_particles_bend_as_the_finder_expects(model, events):
    """ACTS's stepper through the field map is the reference for `bending`."""
    hits = events[events.particle_id > 0]
    fitted = model.detector.fit(hits.assign(track_id=hits.particle_id), model.design)
    truth = hits.groupby(["event_id", "particle_id"])[["pt", "q"]].first().reset_index(drop=True)
    for low, high in ((0, 1), (2.3, 3)):
        own = fitted.eta.abs().between(low, high) & (fitted.hits > 7)
        assert (fitted.pt / truth.pt)[own].median() == pytest.approx(1, abs=0.025)
        assert (fitted.charge == truth.q)[own].mean() > 0.98


@pytest.mark.parametrize("strips", [True, False])
def test_tracks_are_found_with_and_without_strips(model, events, strips):
    figures = evaluate(model, events if strips else events[events.volume_id < 10])["fixed"]["tracks"]
    assert figures["fast_efficiency"] > 0.96 and figures["efficiency"] > 0.9 and figures["fake_rate"] < 0.02


def test_hits_that_are_turned_at_random_stay_off_tracks(model, events):
    turned = (events.x + 1j * events.y) * np.exp(2j * np.pi * np.random.default_rng(0).random(len(events)))
    scrambled = events.assign(x=np.real(turned), y=np.imag(turned))
    assert (track(model, scrambled).track_id >= 0).mean() < 0.015


def test_truth_row_order_hit_ids_and_other_events_change_no_track(model, events):
    hidden = disguised(events[events.event_id == 1])
    found = track(model, hidden).assign(hit_id=hidden.old_id).sort_values("hit_id", ignore_index=True)
    pd.testing.assert_frame_equal(found, track(model, events).query("event_id == 1").reset_index(drop=True))


def test_a_track_is_found_at_any_azimuth_and_fitted(model):
    """The grid's sectors close on themselves at pi."""
    radii = geometry.BARREL_RADII
    turns = np.arcsin(geometry.BEND * radii / 0.5)
    start = np.pi + np.array([-0.3, 0.0, 0.03, 0.06, 0.09, 1.0])[:, None]
    hits = pd.DataFrame(
        {
            "event_id": np.arange(len(start)).repeat(4),
            "hit_id": np.tile(range(4), len(start)),
            "x": (radii * np.cos(start - turns)).ravel(),
            "y": (radii * np.sin(start - turns)).ravel(),
            "z": np.tile(20 + turns * 0.5 / geometry.BEND, len(start)),
            "volume_id": 8,
            "layer_id": np.tile([2, 4, 6, 8], len(start)),
        }
    )
    on_tracks, tracks = fit_tracks(model, hits)
    assert (on_tracks.track_id == 0).all() and (tracks.charge == 1).all()
    np.testing.assert_allclose(tracks[["pt", "eta", "z0"]], [[0.5, np.arcsinh(1), 20]] * 6, rtol=0.01)


@pytest.mark.parametrize("rows", [0, 1])
def test_an_event_too_small_for_a_track_passes(model, rows):
    hits = toy_trackml(1, seed=1).head(rows)
    assert track(model, hits).track_id.tolist() == [-1] * rows and predict(model, hits, "fixed").empty


def test_an_event_too_crowded_to_search_is_refused(model, monkeypatch):
    monkeypatch.setattr(search, "ROOM", 5)
    with pytest.raises(InputError, match="Event 0 has so many hits"):
        track(model, toy_trackml(1, seed=1))


def test_the_labels_and_the_figures_equal_a_loop(model, events):
    hits = model.detector.labelled(events[events.event_id == 0])
    searched = Searched.of(hits)
    particle, pixel = hits.particle_id.to_numpy(), hits.volume_id.to_numpy() < 10
    labels = []
    for rows in searched.rows:
        own = rows[rows >= 0]
        best, count = Counter(particle[own]).most_common(1)[0]
        in_pixels = particle[own[pixel[own]]] == best
        labels.append(
            best >= 0 and count >= 0.7 * len(own) and (in_pixels.mean() > 0.5 if len(in_pixels) else True)
        )
    assert searched.graphs().labels.tolist() == labels and 0 < sum(labels) < len(labels)

    track_id = searched.tracks(searched.odds, -10)
    sizes = Counter(particle[pixel & (particle >= 0)])
    tracks = [Counter(particle[pixel & (track_id == n)]) for n in range(track_id.max() + 1)]
    tracks = [(own.total(), *own.most_common(1)[0]) for own in tracks if own.total() >= 3]
    major = [(best, count) for size, best, count in tracks if best >= 0 and 2 * count > size]
    found = {best for best, count in major if 2 * count > sizes[best] >= 3}
    figures = pixel_figures(hits, track_id)["tracks"]
    assert figures["efficiency"] == pytest.approx(len(found) / sum(size >= 3 for size in sizes.values()))
    assert 0 < figures["fake_rate"] == pytest.approx(1 - len(major) / len(tracks))


def test_the_float_network_is_the_same_with_and_without_torch():
    model = load_model("trackml-full")
    graphs, segment = model.graphs(toy_trackml(1, seed=1))[0], model.segments[0]
    plain = segment.scores(graphs)
    np.testing.assert_allclose(plain, segment.network.scores(graphs, segment.scaling), atol=1e-5)


def test_the_real_event_by_the_independent_scorer(shared, tmp_path):
    prefix = shared / "data/trackml/raw/event000021000"
    cli("track", "--model", "trackml-full", f"{prefix}-hits.csv.gz", "-o", tmp_path / "tracks.csv")
    command = [sys.executable, shared / "tools/score_pixels.py", prefix, tmp_path / "tracks.csv"]
    scores = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    assert (
        scores["efficiency_above_0.9"] > 0.98 and scores["efficiency"] > 0.93 and scores["fake_rate"] < 0.012
    )


def test_track_leaves_the_truth_files_unread(tmp_path):
    hits = toy_trackml(1, seed=1)[["hit_id", "x", "y", "z", "volume_id", "layer_id"]]
    hits.to_csv(tmp_path / "event000000001-hits.csv", index=False)
    (tmp_path / "event000000001-truth.csv").write_text("hit_id,particle_id\n0,1\n")
    cli("track", "--model", "trackml-full", tmp_path, "-o", tmp_path / "out/tracks.csv")
    assert (pd.read_csv(tmp_path / "out/tracks.csv").track_id >= 0).mean() > 0.9
    with pytest.raises(InputError, match="lacks hit_id"):
        read_hits(tmp_path)


def test_without_acts_the_error_names_the_extra(tmp_path):
    (tmp_path / "acts.py").write_text("raise ModuleNotFoundError(name='acts')")
    command = "-m trackfpga simulate --detector trackml --events 1 --set simulation.pileup=1 -o sample"
    done = subprocess.run([sys.executable, *command.split()], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3 and "trackfpga[acts]" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "tool"), [("hls", "g++"), ("rtl", "verilator")])
def test_the_firmware_gives_the_tracks_of_the_fixed_point_model(model, events, program, backend, tool):
    program(tool)
    assert predict(model, events, backend).equals(predict(model, events, "fixed"))


def test_a_small_model_trains_and_equals_its_verilog(events, program, tmp_path):
    program("verilator")
    pd.concat([events, events.assign(event_id=events.event_id + 2)]).to_parquet(tmp_path / "hits.parquet")
    small = ["following.hidden=[4]", "training.epochs=4", "training.split=[0.5, 0.25, 0.25]"]
    settings = [f"data.train={tmp_path / 'hits.parquet'}", "quantization.aware.epochs=1", *small]
    own = trained(tmp_path / "run", "trackml-full", *settings)
    assert evaluate(own, events)["fixed"]["edges"]["auc"] > 0.9
    assert predict(own, events, "rtl").equals(predict(own, events, "fixed"))
