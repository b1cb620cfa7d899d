import json

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from support import cli
from uproot.writing.identify import to_TList, to_TObjString

from trackfpga import InputError, iter_hits, read_hits, simulate_hits, simulate_stream
from trackfpga.config import Conditions, Simulation
from trackfpga.core import table_reading
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.simulator import stream as simulator

MEASURED = ["hit_id", "tube_id", "time", "tot"]
HOURS = 5 * 3600e9


@pytest.fixture(scope="module")
def stream():
    return simulate_stream(Simulation(events=200, particles=2, rate=20), 3)


@pytest.fixture(scope="module")
def bare(stream):
    return stream[MEASURED].sort_values(["time", "tube_id"], ignore_index=True)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(table_reading, "ROWS_PER_BATCH", 500)
    monkeypatch.setattr(table_reading, "CHARACTERS_PER_BATCH", 10_000)


def test_a_pulse_starts_after_the_flight_the_drift_and_the_wire(tmp_path):
    pd.DataFrame({"radius": [0, 0.5], "time": [0, 200]}).to_csv(tmp_path / "drift.csv")
    offsets = np.random.default_rng(0).uniform(-20, 20, len(geometry.tubes()))
    geometry.tubes()[["tube_id"]].assign(offset=offsets).to_csv(tmp_path / "offsets.csv")
    conditions = Conditions(drift=tmp_path / "drift.csv", time_offsets=tmp_path / "offsets.csv")
    settings = Simulation(events=30, particles=1, momentum=(5, 9), secondaries=False, rate=0.01, noise_rate=0)
    hits = simulate_hits(settings, 2, conditions).merge(geometry.tubes()[["tube_id", "kind", "half_length"]])
    both = hits.merge(
        simulate_stream(settings, 2, conditions),
        left_on=["event_id", "tube_id"],
        right_on=["collision_id", "tube_id"],
    )
    to_end = both.half_length + np.where(both.kind == "down", both.true_y - both.y, both.y - both.true_y)
    flight = np.sqrt(both.true_x**2 + both.true_y**2 + both.z**2) / 29.98
    expected = both.t0 + flight + 400 * both.iso + to_end / 27 + offsets[both.tube_id - 1]
    assert len(both) == len(hits) > 500
    assert (expected - both.time).between(-0.1, 0.6).all()
    assert (both.tot + 400 * both.iso).mean() == pytest.approx(240, abs=3)


def test_the_stream_has_its_rate_bursts_noise_and_dead_time(monkeypatch):
    monkeypatch.setattr(simulator, "STRETCH", 3000)  # so that pulses cross the pieces' borders
    stream = simulate_stream(Simulation(events=600, particles=2, rate=20, noise_rate=10), 4)
    t0 = stream.t0[stream.particle_id >= 0]
    assert t0.max() == pytest.approx(600 / 0.02, rel=0.15) and (t0 % 2400).max() < 2000
    assert (stream.particle_id < 0).sum() == pytest.approx(12224 * 1e-5 * t0.max(), rel=0.1)
    assert stream.time.is_monotonic_increasing and stream.hit_id.tolist() == list(range(len(stream)))
    ended = (stream.time + stream.tot).groupby(stream.tube_id).shift()
    assert not (stream.time < ended - 0.5).any() and (stream.tot > 220).sum() > 100


def test_streams_as_people_save_them_read_alike(bare, tmp_path, small_batches):
    late = bare.assign(time=bare.time + HOURS)
    jumbled = late.iloc[
        np.argsort(np.arange(len(late)) + np.random.default_rng(0).uniform(0, 200, len(late)))
    ]
    jumbled.to_parquet(tmp_path / "a.parquet")
    jumbled.to_csv(tmp_path / "b.csv.gz")
    spreadsheet = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    late.rename(columns={"tube_id": "Tube ID", "tot": "ToT"}).to_csv(tmp_path / "c.csv", **spreadsheet)
    late.sample(frac=1, random_state=0).to_csv(tmp_path / "d.csv")
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read_hits(path), late)
    assert max(map(len, iter_hits(tmp_path / "a.parquet"))) < len(bare) / 3
    assert json.loads(cli("info", tmp_path / "c.csv").stdout)["hits"] == len(bare)


def test_files_go_on_from_each_other_but_two_runs_are_refused(bare, tmp_path, caplog):
    bare[:6000].to_csv(tmp_path / "part1.csv")
    bare[6000:].assign(hit_id=bare.hit_id - 6000).to_csv(tmp_path / "part2.csv")
    assert read_hits(tmp_path).hit_id.is_unique and "repeats hit ids" in caplog.text
    falling = bare.assign(hit_id=10**6 - bare.hit_id)
    falling[:6000].to_csv(tmp_path / "part1.csv")
    falling[6000:].to_csv(tmp_path / "part2.csv")
    assert read_hits(tmp_path).hit_id.equals(falling.hit_id)
    bare.to_csv(tmp_path / "part3.csv")
    with pytest.raises(InputError, match=r"part3.csv, row 2, column time: .* before the end of .*part2.csv"):
        read_hits(tmp_path)


def test_a_counter_that_wraps_and_times_without_their_digits_are_refused(bare, tmp_path, small_batches):
    for table, options, message in (
        (bare.assign(hit_id=bare.hit_id % 8192), {}, "column hit_id: 0 repeats"),
        (bare.assign(time=bare.time + HOURS), {"float_format": "%.5E"}, "with all their digits"),
        (bare.assign(event_id=0), {}, "call it collision_id"),
    ):
        table.to_csv(tmp_path / "stream.csv", **options)
        with pytest.raises(InputError, match=message):
            read_hits(tmp_path / "stream.csv")


def test_noise_may_leave_its_truth_empty(stream, tmp_path):
    empty = {
        name: stream[name].where(stream.particle_id >= 0) for name in ("collision_id", "t0", "pz", "pdg")
    }
    stream.assign(**empty).to_csv(tmp_path / "stream.csv")
    read = read_hits(tmp_path / "stream.csv").sort_values("hit_id", ignore_index=True)
    pd.testing.assert_frame_equal(read, stream, check_dtype=False)


def test_a_time_based_file_of_pandaroot_is_a_stream(bare, tmp_path):
    hits = ak.unflatten(ak.zip({"fTubeID": bare.tube_id, "fPulse": bare.time}), np.bincount(bare.index // 20))
    with uproot.recreate(tmp_path / "run_digi.root") as file:
        file["TimeBasedBranchList"] = to_TList([to_TObjString("FTSSortedHits")])
        names = {"field_name": lambda outer, inner: f"{outer}.{inner}"}
        file.mktree("pndsim", {"FTSSortedHits": hits.type.content}, **names).extend({"FTSSortedHits": hits})
    pd.testing.assert_frame_equal(
        read_hits(tmp_path / "run_digi.root"), bare.drop(columns="tot").assign(hit_id=bare.index)
    )


def test_a_file_in_which_only_another_detector_is_time_based_holds_events(tmp_path):
    cli("simulate", "--events", 3, "-o", tmp_path / "run")
    events = read_hits(tmp_path / "run_digi.root")
    with uproot.update(tmp_path / "run_digi.root") as file:
        file["TimeBasedBranchList"] = to_TList([to_TObjString("SciTHit")])
    assert read_hits(tmp_path / "run_digi.root").equals(events) and events.event_id.nunique() == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda hits: hits.assign(time=hits.time * 1000), r"row \d+, column time: .* Give times in ns"),
        (lambda hits: hits.assign(time=hits.time / 1000), r"row \d+, column time: .* Give times in ns"),
        (lambda hits: hits.assign(time=hits.time * 1e-9), r"row \d+, column time: .* Give times in ns"),
        (lambda hits: hits.assign(tot=hits.tot * 1000), r"row \d+, column tot: .* Give it in ns"),
        (
            lambda hits: hits.assign(time=hits.time + 1.7e18),
            "row 2, column time: .* from the start of the run",
        ),
        (
            lambda hits: hits.assign(tube_id=hits.tube_id.mask(hits.index == 9000, 0)),
            "row 9002, column tube_id",
        ),
        (
            lambda hits: hits.assign(time=hits.time.mask(hits.index == 9000, 0)),
            "row 9002, .* far out of order",
        ),
        (lambda hits: hits.assign(time=hits.time.mask(hits.index == 9000)), "row 9002, column time"),
        (lambda hits: hits.drop(columns="time"), "no column time"),
    ],
)
def test_a_bad_stream_is_refused_with_its_file_and_row(bare, tmp_path, small_batches, spoil, message):
    spoil(bare).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        read_hits(tmp_path / "bad.csv")


def test_single_precision_is_refused_once_it_loses_digits(bare, tmp_path):
    bare.astype({"time": np.float32}).to_parquet(tmp_path / "early.parquet")
    bare.assign(time=bare.time + 1e9).astype({"time": np.float32}).to_parquet(tmp_path / "late.parquet")
    pd.testing.assert_frame_equal(read_hits(tmp_path / "early.parquet"), bare)
    with pytest.raises(InputError, match="single precision"):
        read_hits(tmp_path / "late.parquet")


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("drift", "radius,time\n0,0\n0.2,40\n0.3,35\n0.5,130\n", "row 4, column time: 35 does not rise"),
        ("drift", "radius,time\n0,0\n2,40\n5,130\n", "row 3, column radius: .* cm, not mm"),
        ("drift", "radius,time\n0,0\n0.5,0.13\n", "row 3, column time: .* in ns"),
        ("time_offsets", "tube_id,offset\n1,2\n12225,1\n", "row 3, column tube_id"),
        ("time_offsets", "tube_id,offset\n1,2500\n", "row 2, column offset"),
    ],
)
def test_bad_timing_tables_are_refused(tmp_path, key, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=f"table.csv, {message}"):
        setup_of(Conditions(**{key: tmp_path / "table.csv"}))


def test_conditions_tables_as_people_save_them_read_alike(tmp_path):
    tables = {
        "dead_tubes": "\ufeffTube ID\r\n7\r\n   \r\n4711\r\n\r\n",
        "time_offsets": "Run 12\nOffset;Tube_ID;note\n-2,25;7;late\n;;\n",
        "drift": "# radius\ttime\n0.5\t1.3E+02\n0\t0\n",
        "alignment": ',layer_id,dx,dy,dz\n0,"17.0", +0.03,0,-.01\n',
    }
    for key, text in tables.items():
        (tmp_path / f"{key}.csv").write_bytes(text.encode())
    setup = setup_of(Conditions(**{key: tmp_path / f"{key}.csv" for key in tables}))
    assert np.flatnonzero(setup.dead).tolist() == [6, 4710] and setup.drift.longest == 130
    assert setup.time_offsets[6] == setup.time_offsets.sum() == -2.25
    assert setup.shifts[16].tolist() == [0.03, 0, -0.01]


def test_a_stream_is_refused_by_what_needs_framed_events(tmp_path):
    cli("simulate", "--events", 3, "--set", "simulation.rate=20", "-o", tmp_path / "run")
    for command, model in (("track", "panda-thesis"), ("predict", "panda-trigger")):
        said = cli(command, "--model", model, tmp_path / "run.parquet", "-o", tmp_path / "out.csv", status=2)
        assert (
            "run.parquet holds a triggerless stream" in said.stderr and "needs framed events" in said.stderr
        )
    assert not (tmp_path / "out.csv").exists()
