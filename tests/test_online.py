"""The online tracker: its physics against the truth, its tables, and its Verilog against its model."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import bare_python, cli, follow_readme, make, simulated, trained

import trackfpga
from trackfpga import CheckError, InputError
from trackfpga.config import Simulation
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.readout import Drift
from trackfpga.detectors.panda.simulator.stream import simulate_stream
from trackfpga.detectors.panda.stream import in_bursts
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.online import tracking
from trackfpga.methods.online.fixed import FixedChooser
from trackfpga.methods.online.loading import tube_places
from trackfpga.methods.online.running import LOSSES, run_model, values_of
from trackfpga.methods.online.stages.tracker import tracker

MUONS = Simulation(events=150, rate=20, particles=2, momentum=(1, 10), polar_angle=(2, 8), inefficiency=0.02)
SEEN = ["hit_id", "tube_id", "time"]


@pytest.fixture(scope="module")
def model():
    settings = {"conditions.beam_momentum": 15, "hardware.test_graphs": 400}
    return trackfpga.load_model("panda-online").with_settings(settings)


@pytest.fixture(scope="module")
def stream(model):
    return simulate_stream(MUONS, 3, model.design.conditions)


@pytest.fixture(scope="module")
def tables(model, stream):
    return trackfpga.fit_tracks(model, stream[SEEN])


def figures(model, stream):
    return figures_of(match_tracks(stream, *trackfpga.fit_tracks(model, stream[SEEN])))


def test_layers_that_are_off_are_warned_of_unless_they_are_declared(model, tmp_path, caplog):
    shifts = {"layer_id": range(1, 49), "dx": np.random.default_rng(0).normal(0, 0.08, 48), "dy": 0, "dz": 0}
    pd.DataFrame(shifts).to_csv(tmp_path / "alignment.csv")
    aligned = model.with_settings({"conditions.alignment": tmp_path / "alignment.csv"})
    stream = simulate_stream(MUONS, 3, aligned.design.conditions)[SEEN]
    trackfpga.fit_tracks(aligned, stream)
    assert "lack hits" not in caplog.text
    trackfpga.fit_tracks(model, stream)
    assert "lack hits" in caplog.text


def test_the_tables_name_every_hit_and_the_fits_are_true(stream, tables):
    on_tracks, fits = tables
    assert set(on_tracks.hit_id) == set(stream.hit_id)
    assert on_tracks.query("track_id >= 0").groupby("track_id").size().tolist() == fits.hits.tolist()
    matches = match_tracks(stream, *tables)
    found = figures_of(matches)
    assert found["measured"] > 0.93 and found["ghost_rate"] < 0.04 and found["clone_rate"] < 0.03
    assert found["momentum_error"] < 0.01 and found["t0_error_ns"] < 1.2
    assert (matches.tx - matches.true_tx).abs().median() < 0.001
    assert (matches.ty - matches.true_ty).abs().median() < 0.003
    assert (matches.x - matches.tx * matches.z).abs().median() < 1.5  # they point at the target
    assert (matches.y - matches.ty * matches.z).abs().median() < 1.5


def test_it_meets_its_targets_on_geant4_by_the_reference_scorer(shared, tmp_path):
    def tool(name, *arguments):
        command = [sys.executable, shared / "tools" / name, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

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
    outputs = "-o", tmp_path / "tracks.csv", "--parameters", tmp_path / "fits.csv"
    cli(
        "track",
        "--model",
        "panda-online",
        tmp_path / "s.parquet",
        *outputs,
        "--set",
        "conditions.beam_momentum=15",
    )
    scores = json.loads(tool("score_fits.py", "s_truth.parquet", "tracks.csv", "fits.csv"))
    assert scores["measured"] > 0.9 and scores["ghost_rate"] < 0.06 and scores["clone_rate"] < 0.02
    assert scores["momentum_error"] < 0.01 and scores["t0_error_ns"] < 1.2


def test_every_condition_reaches_the_registers(model, tmp_path):
    rng = np.random.default_rng(0)
    drift = Drift.usual()
    written = {
        "drift": {"radius": drift.radius, "time": 1.7 * drift.time},
        "time_offsets": {"tube_id": np.arange(1, 12225), "offset": rng.normal(300, 35, 12224)},
        "alignment": {"layer_id": np.arange(1, 49)}
        | {d: rng.uniform(-0.2, 0.2, 48) for d in ("dx", "dy", "dz")},
    }
    changes = {"conditions.beam_momentum": 8.9}
    for key, columns in written.items():
        changes[f"conditions.{key}"] = path = tmp_path / f"{key}.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
    told = model.with_settings(changes)
    stream = simulate_stream(MUONS.model_copy(update={"events": 60, "rate": 5}), 4, told.design.conditions)
    assert figures(told, stream)["measured"] > 0.9
    for key in changes:
        untold = model.with_settings({other: value for other, value in changes.items() if other != key})
        if key == "conditions.drift":
            with pytest.raises(trackfpga.InputError, match="do not suit the drift curve"):
                figures(untold, stream)
        else:
            assert figures(untold, stream)["measured"] < 0.7, key


def test_hits_of_dead_tubes_are_masked_and_counted(model, stream, tmp_path):
    dead = stream.tube_id.drop_duplicates()[::10]
    dead.to_csv(tmp_path / "dead.csv", index=False)
    masked = model.with_settings({"conditions.dead_tubes": tmp_path / "dead.csv"})
    found = tracking.tracked(stream, masked, setup_of(masked.design.conditions), run_model)
    assert found.answer.counters["masked_hits"] == stream.tube_id.isin(dead).sum()
    assert len(found.fits) > 150 and not stream.tube_id.iloc[found.rows[found.rows >= 0]].isin(dead).any()


def test_tracks_depend_on_neither_ids_nor_the_clock_nor_the_pieces(model, stream, tables, monkeypatch):
    monkeypatch.setattr(tracking, "HITS_AT_ONCE", len(stream) * 2 // 5)
    later = 2.0**40 - 4000
    moved = stream[SEEN].assign(hit_id=10**6 - stream.hit_id, time=stream.time + later)
    on_tracks, fits = trackfpga.fit_tracks(model, moved.sample(frac=1, random_state=0))

    def tracks(on_tracks, fits):
        members = on_tracks.groupby("track_id").hit_id.agg(frozenset)
        return sorted(zip(fits.t0, fits.q_over_p, fits.x, members[fits.track_id], strict=True)), members[-1]

    back = on_tracks.assign(hit_id=10**6 - on_tracks.hit_id), fits.assign(t0=fits.t0 - later)
    same = tracks(*back) == tracks(*tables)
    assert same


def test_a_long_pause_and_a_lone_hit_do_no_harm(model, stream, tables):
    paused = pd.concat(
        [stream[SEEN], stream[SEEN].assign(hit_id=stream.hit_id + 10**6, time=stream.time + 4e12)]
    )
    fits = trackfpga.fit_tracks(model, paused)[1]
    assert np.allclose(fits.t0[len(tables[1]) :] - 4e12, tables[1].t0, atol=0.6)
    on_tracks, fits = trackfpga.fit_tracks(model, stream[SEEN][:1])
    assert on_tracks.track_id.tolist() == [-1] and fits.empty


def test_the_graph_scores_as_the_fixed_point_network_does(model, stream):
    chip = tracker()
    wanted = [chip.steps["back"].valid, chip.fields["score"]]
    valid, scores = values_of(tracking.traffic_of(stream, model, setup_of(model.design.conditions)), wanted)[
        1
    ]
    graphs = model.graphs(in_bursts(stream))[0]
    logits = model.fixed(FixedChooser).logits(graphs)
    assert sorted(logits) == sorted(scores[valid > 0])
    assert np.abs(logits / 32 - model.segments[0].network.logits(graphs, None)).mean() < 0.2


def test_a_flood_is_dropped_and_flagged_and_then_forgotten(model, stream):
    rng = np.random.default_rng(0)
    flash = pd.DataFrame({"tube_id": rng.integers(1, 12225, 9000), "time": rng.uniform(-2000, -1600, 9000)})
    sweep = pd.DataFrame({"tube_id": np.arange(1, 12225), "time": 4.0 * tube_places()[1] - 4000})
    setup = setup_of(model.design.conditions)
    clean, flooded = (
        tracking.tracked(hits.sort_values("time", kind="stable"), model, setup, run_model)
        for hits in (stream, pd.concat([sweep, flash, stream]))
    )
    assert all(flooded.answer.counters[name] > clean.answer.counters[name] for name in LOSSES[:3])
    assert np.bitwise_or.reduce(flooded.answer.tracks[:, -1]) == 0b0111
    assert flooded.fits.query("t0 > -500").reset_index(drop=True).equals(clean.fits)


def test_a_drop_counts_once_where_two_pieces_overlap(model, stream, monkeypatch):
    sweep = pd.DataFrame({"tube_id": np.arange(1, 12225), "time": 4.0 * tube_places()[1] + 3000})
    hits = pd.concat([stream, sweep]).sort_values("time", ignore_index=True)
    hits = hits.assign(hit_id=hits.index)[SEEN]
    setup = setup_of(model.design.conditions)
    whole = tracking.tracked(hits, model, setup, run_model).answer.counters
    monkeypatch.setattr(tracking, "HITS_AT_ONCE", len(hits) // 2)
    outputs = [tracking.output_of(*piece, model, setup, run_model) for piece in tracking.pieces([hits])]
    assert len(outputs) > 1 and whole["dropped_seeds"] > 0
    assert [sum(own.lost[name] for own in outputs) for name in LOSSES] == [whole[name] for name in LOSSES]


def test_tot_is_not_read_but_tdc_counts_are_refused(model, stream, tables, tmp_path):
    stream[SEEN].assign(tot="n/a").to_csv(tmp_path / "stream.csv")
    trackfpga.track_files(model, tmp_path / "stream.csv", tmp_path / "tracks.csv")
    assert pd.read_csv(tmp_path / "tracks.csv").equals(tables[0])
    assert trackfpga.track(model, stream.assign(tot=-1)).equals(tables[0])
    with pytest.raises(InputError, match="not in TDC counts"):
        trackfpga.track(model, stream.assign(time=2 * stream.time))
    with pytest.raises(InputError, match="Use `track`"):
        trackfpga.predict(model, stream)


def test_a_hot_tube_is_named_and_the_report_draws_the_stream(stream, tmp_path):
    hot = stream[stream.particle_id < 0].sample(300, replace=True, random_state=0)
    hot = hot.assign(hit_id=10**6 + np.arange(300), tube_id=70, time=10.0 * np.arange(300))
    pd.concat([stream[stream.time < 2300], hot]).to_parquet(path := tmp_path / "stream.parquet")
    shipped = "--model", "panda-online", "--set", "conditions.beam_momentum=15", path
    assert "tube_id 70 fired" in cli("track", *shipped, "-o", tmp_path / "tracks.csv").stderr
    assert "latency, 99th percentile" in cli("report", *shipped, "--out", tmp_path / "out").stdout
    assert {"stream", "rates"} <= {path.stem for path in tmp_path.glob("out/report/figures/*.png")}


def test_what_it_cannot_take_is_refused(model, stream, tmp_path):
    with pytest.raises(InputError, match="these are framed events"):
        trackfpga.track(model, simulated(model, 1))
    with pytest.raises(InputError, match="these are framed events"):
        trackfpga.evaluate(model, simulated(model, 1))
    pd.DataFrame({"radius": [0, 0.5], "time": [0, 300]}).to_csv(tmp_path / "slow.csv", index=False)
    with pytest.raises(InputError, match="longest drift time is 300 ns"):
        trackfpga.track(model.with_settings({"conditions.drift": tmp_path / "slow.csv"}), stream)
    with pytest.raises(InputError, match="a DMA cannot feed it"):
        trackfpga.write_project(model.with_settings({"hardware.interface.dma": True}), "rtl", tmp_path)


def test_it_trains_from_its_config_and_is_evaluated(tmp_path, stream):
    small = "events=400", "collisions=0", "particles=3", "beam_momenta=[15]", "rates=[20, 40]"
    own = trained(tmp_path, "panda-online", *(f"simulation.{key}" for key in small), "training.batch_size=1")
    metrics = trackfpga.evaluate(own.with_settings({"conditions.beam_momentum": 15}), stream)
    assert metrics["network"]["measured"] > 0.9 and metrics["cuts"]["measured"] > 0.8
    assert metrics["fixed"]["edges"]["auc"] > 0.85
    assert metrics["stages"]["front"] >= metrics["stages"]["momentum"] >= metrics["network"]["measured"]


@pytest.fixture(scope="module")
def project(model, tmp_path_factory, program):
    program("verilator")
    trackfpga.write_project(model, "rtl", folder := tmp_path_factory.mktemp("online"))
    return folder


def test_the_vectors_have_every_loss_and_resets_and_a_wrap_of_the_time(project):
    stressed = project / "bench/online/stressed"
    assert np.bitwise_or.reduce(pd.read_csv(stressed / "tracks.csv").tuser) == 0b1111
    assert (
        len(pd.read_csv(stressed / "resets.csv"))
        and np.diff(pd.read_csv(stressed / "offers.csv").time).min() < -4e6
    )


@pytest.fixture
def bundle(project, tmp_path):
    """A copy, with the bench that its Makefile would take minutes to compile again."""
    from trackfpga.methods.online.rtl.bench import PROGRAM, build

    folder = shutil.copytree(project, tmp_path / "copy")
    (folder / PROGRAM).parent.mkdir(parents=True)
    shutil.copy(build(project), folder / PROGRAM)
    return folder


def test_its_readme_checks_the_verilog_and_leads_to_my_tracks(bundle, model, stream, tmp_path_factory):
    hits = stream[SEEN].head(3000).sort_values(["time", "tube_id"], ignore_index=True)
    hits.sample(frac=1, random_state=0).to_csv(bundle / "event/online/hits.csv", index=False)
    printed = follow_readme(bundle, bare_python(tmp_path_factory.mktemp("python")))
    assert [int(count) > 250 for count in re.findall(r"PASSED: (\d+)", printed)] == [True, True]
    found = pd.read_csv(bundle / "event/online/tracks.csv")
    expected = tracking.tracked(hits, model, setup_of(model.design.conditions), run_model)
    columns = ["t0", "x", "y", "tx", "ty", "q_over_p", "score"]
    assert len(found) > 10
    np.testing.assert_allclose(found[columns], expected.fits[columns], atol=1e-6)
    np.testing.assert_array_equal(found.filter(like="tube"), np.append(hits.tube_id, 0)[expected.rows])


def test_a_changed_weight_is_noticed(bundle):
    from trackfpga.methods.online.registers import REGISTERS

    path = bundle / "bench/online/steady/writes.csv"
    writes = pd.read_csv(path)
    writes.loc[writes.word_address == REGISTERS.addresses["biases"] + 16, "data"] ^= 64
    writes.to_csv(path, index=False)
    with pytest.raises(CheckError, match="track 0 has the score"):
        trackfpga.verify(bundle)
    assert "FAILED: track 0 has the score" in make(bundle, "test", f"PYTHON={sys.executable}", fails=True)


def test_the_back_end_rtl_gives_the_same_tables(model, stream, tables, project):
    assert trackfpga.track(model, stream[SEEN], "rtl").equals(tables[0])
