import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import cli, groups

from trackfpga import InputError, executor, fit_tracks, load_model, predict, simulate_stream, track_files
from trackfpga.config import Conditions, Simulation
from trackfpga.detectors.panda import geometry
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.kalman import slices, tracking

MEASURED = ["hit_id", "tube_id", "time", "tot"]
MUONS = Simulation(events=250, particles=2, polar_angle=(2, 6), rate=20)


@pytest.fixture(scope="module")
def model():
    return load_model("panda-fts").with_settings({"conditions.beam_momentum": 8.9})


@pytest.fixture(scope="module")
def stream():
    return simulate_stream(MUONS, 5)


@pytest.fixture(scope="module")
def found(model, stream):
    return fit_tracks(model, stream[MEASURED])


def figures(model, stream, columns=MEASURED):
    return figures_of(match_tracks(stream, *fit_tracks(model, stream[columns])))


def test_geant4s_stream_meets_the_targets_and_our_metrics_equal_the_scorer(model, shared, tmp_path):
    def tool(name, *arguments):
        command = [sys.executable, shared / "tools" / name, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, cwd=tmp_path).stdout

    tool(
        "digitize_fts.py",
        shared / "data/panda/geant4/beam_15.parquet",
        "-o",
        "s",
        "--rate",
        20,
        "--events",
        600,
    )
    tables = tmp_path / "tracks.csv", tmp_path / "fits.csv"
    track_files(
        model.with_settings({"conditions.beam_momentum": 15}),
        tmp_path / "s.parquet",
        tables[0],
        parameters=tables[1],
    )
    scored = json.loads(tool("score_fits.py", "s_truth.parquet", *tables))
    assert scored["efficiency"] > 0.95 and scored["measured"] > 0.98 and scored["t0_error_ns"] < 0.5
    assert scored["ghost_rate"] < 0.03 and scored["clone_rate"] < 0.01
    truth = pd.read_parquet(tmp_path / "s_truth.parquet").rename(columns={"event_id": "collision_id"})
    truth = truth.drop(columns=["layer_id", "x", "z"]).merge(pd.read_parquet(tmp_path / "s.parquet"))
    ours = figures_of(match_tracks(truth, *map(pd.read_csv, tables)))
    for name in ("tracks", "efficiency", "measured", "ghost_rate", "clone_rate", "t0_error_ns"):
        assert ours[name] == pytest.approx(scored[name], rel=0.01)


def test_t0_and_its_error_are_right_and_tracks_group_into_their_collisions(stream, found):
    matches = match_tracks(stream, *found)
    own = figures_of(matches)
    assert own["efficiency"] > 0.98 and own["t0_error_ns"] < 0.4 and 0.7 < own["t0_pull_width"] < 1.3
    tracks = matches.query("found and wanted")
    assert (tracks.groupby("true_t0").collision_id.nunique() == 1).mean() > 0.97
    assert (tracks.groupby("collision_id").true_t0.agg(np.ptp) < 5).all()
    assert (tracks.collision_t0 - tracks.true_t0).abs().median() < own["t0_error_ns"]
    late = figures_of(match_tracks(stream, found[0], found[1].assign(t0=found[1].t0 + 2)))
    assert late["t0_error_ns"] > 1.5


def test_a_slow_protons_lateness_is_seen_in_its_own_hits(model):
    slow = model.with_settings({"conditions.beam_momentum": 1.5})
    settings = MUONS.model_copy(update={"events": 100, "momentum": (1.2, 1.5), "secondaries": False})
    muons = simulate_stream(settings, 7, slow.design.conditions)
    momentum = np.sqrt(muons.px**2 + muons.py**2 + muons.pz**2)
    z = geometry.tubes().z.to_numpy()[muons.tube_id - 1]
    late = z / 29.98 * (np.hypot(1, 0.938 / momentum) - np.hypot(1, 0.106 / momentum))
    protons = muons.assign(time=muons.time + late.where(muons.particle_id >= 0, 0))
    assert figures(slow, muons)["t0_error_ns"] < 0.4 and figures(slow, protons)["t0_error_ns"] < 0.4


def test_both_finders_work_without_tot(model, stream):
    for finder in ("network", "classical"):
        own = figures(model.with_settings({"tracks.finder": finder}), stream, ["hit_id", "tube_id", "time"])
        assert own["efficiency"] > 0.96 and own["ghost_rate"] < 0.02


@pytest.mark.parametrize("name", ["network", "classical"])
def test_paths_that_meet_in_one_hit_are_kept_apart(model, monkeypatch, name):
    busy = simulate_stream(Simulation(events=200, rate=40), 5)
    own = model.with_settings({"tracks.finder": name})
    apart = figures(own, busy)["efficiency"]
    monkeypatch.setattr("trackfpga.methods.kalman.finder.MOST_MERGE_HITS", 1)
    assert apart > max(0.93, figures(own, busy)["efficiency"])


def test_another_drift_and_time_offsets_need_no_training_but_must_be_declared(model, tmp_path, caplog):
    radius = np.linspace(0, 0.5, 11)
    pd.DataFrame({"radius": radius, "time": 200 * radius + 520 * radius**2}).to_csv(tmp_path / "drift.csv")
    offsets = np.random.default_rng(0).normal(0, 10, len(geometry.tubes()))
    geometry.tubes()[["tube_id"]].assign(offset=offsets).to_csv(tmp_path / "offsets.csv")
    tables = {"drift": tmp_path / "drift.csv", "time_offsets": tmp_path / "offsets.csv"}
    stream = simulate_stream(MUONS.model_copy(update={"events": 120}), 6, Conditions(**tables))
    own = figures(model.with_settings({f"conditions.{key}": path for key, path in tables.items()}), stream)
    assert own["efficiency"] > 0.96 and own["t0_error_ns"] < 0.7 and "WARNING" not in caplog.text
    with pytest.raises(InputError, match=r"give the run's `conditions\.drift`"):
        figures(model, stream)


@pytest.mark.parametrize(("unit", "rows"), [(0.5, 4000), (0.78125, 4000), (2.5, 4000), (1e-3, 90), (1e9, 90)])
def test_times_in_another_unit_are_refused(stream, tmp_path, unit, rows):
    first = stream[stream.collision_id.between(0, rows // 90)]
    first[MEASURED[:3]].assign(time=first.time / unit).round(0 if 0.1 < unit < 10 else 15).to_csv(
        tmp_path / "tdc.csv"
    )
    said = cli(
        "track", "--model", "panda-fts", tmp_path / "tdc.csv", "-o", tmp_path / "out.csv", status=2
    ).stderr
    assert "tdc.csv" in said and "Give times in ns" in said and not (tmp_path / "out.csv").exists()


def test_whole_nanoseconds_are_no_other_unit(model, stream):
    first = stream.head(4000)
    assert (fit_tracks(model, first.assign(time=first.time // 1))[0].track_id >= 0).mean() > 0.6


def test_predict_scores_each_edge_of_a_stream_once(model, stream, monkeypatch, tmp_path):
    first = stream.head(6000).assign(hit_id=lambda own: 10**6 - own.hit_id)
    first[MEASURED].to_parquet(tmp_path / "stream.parquet")
    monkeypatch.setattr(slices, "MARGINS_PER_SLICE", 1000)
    whole = predict(model, first)
    monkeypatch.setattr(slices, "MARGINS_PER_SLICE", 1)
    monkeypatch.setattr(slices, "HITS_PER_JOB", 2000)
    cli("predict", "--model", "panda-fts", tmp_path / "stream.parquet", "-o", tmp_path / "edges.csv")
    both = whole.merge(pd.read_csv(tmp_path / "edges.csv"), "outer", ["hit_a", "hit_b"], validate="1:1")
    assert list(whole) == ["segment", "hit_a", "hit_b", "score"]
    assert ((both.score_x - both.score_y).abs() < 0.01).mean() > 0.97
    particle = first.set_index("hit_id").eval("collision_id * 1000 + particle_id")
    true = particle[whole.hit_a].to_numpy() == particle[whole.hit_b].to_numpy()
    assert true[whole.score > 0.9].mean() > 0.9 > 0.2 > true[whole.score < 0.1].mean()


def test_times_that_give_few_tracks_are_warned_of(model, stream, caplog):
    offsets = np.random.default_rng(0).normal(0, 60, 24)[(geometry.tubes().layer_id - 1) // 2]
    fit_tracks(model, stream[MEASURED[:3]].assign(time=stream.time + offsets[stream.tube_id - 1]))
    assert "come in touching pairs" in caplog.text


def test_a_wrong_channel_map_is_warned_of_beside_a_hot_tube(model, stream, caplog):
    rng = np.random.default_rng(0)
    mapped = rng.permutation(len(geometry.tubes()))[stream.tube_id - 1] + 1
    fit_tracks(model, stream[MEASURED[:3]].assign(tube_id=np.where(stream.index % 20, mapped, 77)))
    assert "numbered otherwise" in caplog.text and "The tube_id 77 fired" in caplog.text


def test_a_tot_of_other_electronics_is_left_out(model, stream, caplog):
    assert figures(model, stream.assign(tot=stream.tot / 2))["efficiency"] > 0.96
    assert "`tot` is not used" in caplog.text


def test_no_track_is_lost_or_doubled_at_the_borders_of_slices(model, stream, monkeypatch):
    def particles(margins, hits_per_job, guard=tracking.GUARD):
        monkeypatch.setattr(slices, "MARGINS_PER_SLICE", margins)
        monkeypatch.setattr(slices, "HITS_PER_JOB", hits_per_job)
        monkeypatch.setattr(tracking, "GUARD", guard)
        on_tracks, tracks = fit_tracks(model, stream[MEASURED])
        assert sorted(on_tracks.hit_id) == stream.hit_id.tolist() and tracks.t0.is_monotonic_increasing
        assert sorted(tracks.track_id) == sorted(set(on_tracks.track_id) - {-1})
        return sorted(match_tracks(stream, on_tracks, tracks).query("wanted and purity > 0.8").particle_id)

    whole = particles(1000, 10**6)
    assert particles(0.5, 3000) == whole and len(whole) > 400
    assert particles(0.5, 3000, guard=-5) != whole  # slices that leave a gap


def test_every_executor_and_a_late_clock_give_the_same_tables(model, stream, found, tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "HITS_PER_JOB", 5000)
    hours = 5 * 3600e9
    renumbered = stream[MEASURED].assign(hit_id=10**6 - stream.hit_id, time=stream.time + hours)
    renumbered.to_parquet(tmp_path / "stream.parquet")
    written = []
    for count, dask in ((1, None), (3, None), (2, "local")):
        with executor(count, dask) as workers:
            tables = tmp_path / "tracks.csv", tmp_path / "fits.csv"
            track_files(model, tmp_path / "stream.parquet", tables[0], parameters=tables[1], workers=workers)
        written.append([table.read_bytes() for table in tables])
    assert written[0] == written[1] == written[2]
    on_tracks, tracks = map(pd.read_csv, tables)
    assert groups(on_tracks.assign(hit_id=10**6 - on_tracks.hit_id)) == groups(found[0])
    assert (tracks.t0 - hours - found[1].t0).abs().max() < 0.01
    assert tracks.collision_id.equals(found[1].collision_id)


@pytest.mark.parametrize("period", [0.5, 150])
def test_a_tube_that_fires_without_pause_is_named_and_harms_nothing(model, stream, found, caplog, period):
    time = np.arange(0, stream.time.max(), period)
    hot = pd.DataFrame({"hit_id": 10**6 + np.arange(len(time)), "tube_id": 1212, "time": time, "tot": 0.5})
    on_tracks, tracks = fit_tracks(model, pd.concat([stream[MEASURED], hot]))
    assert "tube_id 1212 fired" in caplog.text
    assert (on_tracks.track_id[on_tracks.hit_id >= 10**6] == -1).all()
    assert len(tracks) == pytest.approx(len(found[1]), abs=3)


def test_noise_alone_and_lone_hits_give_no_track(model, stream):
    noise = stream.loc[stream.particle_id < 0, MEASURED]
    for hits in (noise, noise.head(1), noise.head(2).assign(time=[0, 1e13]), noise.head(0)):
        on_tracks, tracks = fit_tracks(model, hits)
        assert on_tracks.track_id.tolist() == [-1] * len(hits) and tracks.empty and "t0" in tracks


def test_a_stream_with_truth_is_evaluated_and_drawn(stream, tmp_path):
    stream[stream.time < 2300].to_parquet(tmp_path / "stream.parquet")
    printed = cli(
        "report", "--model", "panda-fts", tmp_path / "stream.parquet", "--out", tmp_path / "out"
    ).stdout
    metrics = json.loads((tmp_path / "out/evaluate/metrics.json").read_text())
    assert "t0 error" in printed and metrics["network"]["t0_error_ns"] < 0.5 < metrics["edges"]["auc"]
    assert {"stream", "rates"} < {path.stem for path in tmp_path.glob("out/report/figures/*.png")}
