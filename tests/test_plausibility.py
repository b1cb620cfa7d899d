"""No nonsense comes out in silence, and good hits raise no alarm."""

import json
import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import cli, groups, simulated, small_config
from tiny import STORED

from trackfpga import InputError, evaluate, fit_tracks, load_model, read_hits, simulate_hits, track
from trackfpga.config import Conditions, Simulation
from trackfpga.detectors import detector
from trackfpga.nn.experience import Experience
from trackfpga.nn.model import shipped_models
from trackfpga.workflow.inference import streaming

MEASURED = ["event_id", "hit_id", "x", "z", "layer_id", "iso"]
SET_FIELD = "--set", "conditions.beam_momentum=8.9"


@pytest.fixture(scope="module")
def model():
    return load_model("panda-fts").with_settings({"conditions.beam_momentum": 8.9})


@pytest.fixture(scope="module")
def few(hits):
    return hits[hits.event_id < 6]


@pytest.fixture
def warnings(caplog):
    """Return what gives the warnings so far."""
    return lambda: " ".join(own.message for own in caplog.records if own.levelno >= logging.WARNING)


@pytest.mark.parametrize("name", ["panda-fts", "panda-thesis"])
def test_track_counts_each_hit_on_a_track_once(few, tmp_path, monkeypatch, name):
    monkeypatch.setattr(streaming, "HITS_PER_CHUNK", 300)
    few[MEASURED].to_csv(tmp_path / "hits.csv")
    said = cli("track", "--model", name, tmp_path / "hits.csv", "-o", tmp_path / "out.csv", *SET_FIELD).stderr
    found = {
        (row.event_id, row.hit_id)
        for row in pd.read_csv(tmp_path / "out.csv").query("track_id >= 0").itertuples()
    }
    assert f"{len(found):,} of {len(few):,} hits" in said and "Warning" not in said


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda hits: hits.assign(iso=hits.iso / 100), "`iso` is at most 0.005"),
        (lambda hits: hits.assign(iso=(2 * hits.iso).clip(upper=1)), "not the diameter"),
        (lambda hits: hits.assign(iso=hits.iso * 0.85), "The residuals are large"),
        (lambda hits: hits.assign(iso=hits.iso.to_numpy()[::-1]), "Check `iso`"),
        (lambda hits: hits.assign(event_id=hits.event_id * 8 + hits.layer_id % 8), "join or split them"),
    ],
)
def test_spoilt_hits_get_a_warning_with_the_cause(model, few, warnings, spoil, cause):
    track(model, few)
    assert not warnings()
    track(model, spoil(few))
    assert cause in warnings()


def test_a_misaligned_detector_is_warned_of_until_its_alignment_is_given(model, tmp_path, warnings):
    shifts = np.random.default_rng(0).normal(0, 0.02, 48)
    pd.DataFrame({"layer_id": range(1, 49), "dx": shifts, "dy": 0, "dz": 0}).to_csv(tmp_path / "survey.csv")
    hits = simulate_hits(Simulation(events=6), 3, Conditions(alignment=tmp_path / "survey.csv"))
    track(model.with_settings({"conditions.alignment": tmp_path / "survey.csv"}), hits)
    assert not warnings()
    track(model, hits)
    assert "The residuals are large" in warnings() and "`conditions.alignment`" in warnings()


def test_straight_tracks_are_warned_of(model, warnings):
    track(
        model,
        simulate_hits(
            Simulation(events=2), 3, Conditions(beam_momentum=8.9).model_copy(update={"beam_momentum": 1e-3})
        ),
    )
    assert "The tracks are straight" in warnings()


def test_a_model_that_remembers_nothing_still_tells_of_no_tracks(model, few, warnings):
    assert load_model(STORED / "format-1/panda-fts").experience == Experience()
    blank = replace(model, experience=Experience())
    track(blank, few)
    assert not warnings()
    track(blank, few.assign(event_id=few.event_id * 8 + few.layer_id % 8))
    assert "Only 0% of the hits are on tracks." in warnings()


def test_lengths_in_another_unit_are_warned_of_where_no_geometry_shows_it(warnings):
    model = load_model("velo-triplet")
    hits = simulated(model, 2)
    usual = model.experience.usual
    sizes = {name: 10 * size for name, size in hits[["x", "y", "z"]].abs().median().items()}
    track(model, hits)
    assert not warnings()
    track(replace(model, experience=Experience(usual=usual.model_copy(update={"sizes": sizes}))), hits)
    assert "x, y, z is about 0.1 times that" in warnings()


@pytest.mark.parametrize("name", sorted(set(shipped_models()) - {"panda-online"}))
def test_a_shipped_model_knows_its_usual_figures(name):
    usual = load_model(name).experience.usual
    assert 0.1 < usual.on_tracks <= 1 and usual.hits_per_track > 3 and usual.sizes


@pytest.mark.parametrize("name", ["panda-fts", "panda-thesis", "panda-trigger"])
def test_pandaroots_events_raise_no_alarm(name, panda_data, warnings):
    model = load_model(name).with_settings({"conditions.beam_momentum": 8.9})
    hits = read_hits(panda_data / "evtcomplete_digi.root", truth=False)
    for own in (hits, hits[hits.event_id == 0], hits.head(3)):
        track(model, own)
    assert "in training" not in warnings() and "`iso`" not in warnings() and "straight" not in warnings()


def test_trained_events_are_known_by_their_content(hits, tmp_path):
    hits.to_parquet(tmp_path / "train.parquet")
    run = tmp_path / "run"
    settings = "--set", f"data.train={tmp_path / 'train.parquet'}", "--set", "training.epochs=1"
    assert "was trained" not in cli("evaluate", small_config(tmp_path), "--out", run, *settings).stderr
    held_out = pd.read_parquet(run / "holdout/hits.parquet").event_id.nunique()

    renumbered = hits.assign(
        event_id=900 - hits.event_id, particle_id=hits.particle_id * 2 + (hits.particle_id < 0)
    )
    disguised = renumbered[hits.particle_id >= 0].drop(columns="hit_id").sample(frac=1, random_state=0)
    disguised.to_csv(tmp_path / "fresh.csv", float_format="%.9g")
    said = cli("evaluate", "--model", run, tmp_path / "fresh.csv", "--out", tmp_path / "out").stderr
    assert f"on at least {60 - held_out} of these 60 events" in said
    assert json.loads((tmp_path / "out/evaluate/metrics.json").read_text())["trained_on"] == {
        "events": 60 - held_out
    }
    assert "trained_on" not in evaluate(load_model(run), simulate_hits(Simulation(events=60), seed=8))


def test_a_shipped_model_knows_its_events_under_another_selection(shared):
    hits = read_hits(shared / "data/trackml/pixel_pt1/hits.csv.gz").query("1065 <= event_id < 1075")
    model = load_model("trackml-gnn")
    assert model.experience.trained_on(hits, model.detector).tolist() == list(range(1065, 1070))


@pytest.mark.parametrize(
    "saved",
    [
        lambda hits: hits.astype({"layer_id": float, "event_id": np.uint8}),
        lambda hits: hits.convert_dtypes(),
        lambda hits: hits.astype(str),
        lambda hits: hits.astype({"event_id": "category"}).set_axis([0] * len(hits)),
        lambda hits: hits.drop(columns="hit_id").assign(note="run 7", pz=np.nan, particle_id=np.nan),
    ],
)
def test_a_dataframe_gives_the_tracks_of_its_file(model, few, tmp_path, saved):
    few[MEASURED].to_csv(tmp_path / "hits.csv")
    assert groups(track(model, saved(few[MEASURED]))) == groups(
        track(model, read_hits(tmp_path / "hits.csv"))
    )


@pytest.mark.parametrize("job", [track, fit_tracks, evaluate])
def test_a_name_in_place_of_a_model_or_a_table_is_refused(model, few, job):
    for arguments in ((model, "run_digi.root"), ("panda-fts", few)):
        with pytest.raises(InputError, match="`load_model`, and a DataFrame"):
            job(*arguments)


def test_a_dataframes_titles_are_read_as_a_files(model, few):
    assert track(model, few[MEASURED].rename(columns=str.upper)).equals(track(model, few[MEASURED]))


@pytest.mark.parametrize("job", [track, fit_tracks, evaluate])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda hits: hits.assign(layer_id=hits.layer_id + 1), "column layer_id: 49 is no layer"),
        (lambda hits: hits.assign(layer_id=hits.layer_id - 1), "column layer_id: 0 is no layer"),
        (lambda hits: hits.assign(x=hits.x * 10, z=hits.z * 10), "column z: .* cm, not mm"),
        (lambda hits: hits.assign(iso=hits.iso.mask(hits.index == 70)).iloc[50:], "row 70, column iso: nan"),
        (lambda hits: hits.assign(iso=-hits.iso), "column iso: .* no sign"),
        (lambda hits: pd.concat([hits, hits]), "column hit_id: 0 repeats"),
        (lambda hits: hits.assign(event_id=np.float32(2**24) + hits.event_id.astype(np.float32)), "float32"),
        (lambda hits: hits.drop(columns="z"), "no column z"),
        (lambda hits: pd.concat([hits, hits.x], axis="columns"), "more than one column x"),
    ],
)
def test_a_bad_dataframe_is_refused_as_its_file_is(model, few, job, spoil, message):
    with pytest.raises(InputError, match=message):
        job(model, spoil(few))


@pytest.mark.parametrize("name", ["trackml-gnn", "velo-triplet"])
def test_the_other_detectors_check_dataframes_too(name):
    model = load_model(name)
    hits = simulated(model, 1)
    with pytest.raises(InputError, match=r"The hits, row \d+, .* in mm"):
        track(model, hits.assign(x=hits.x * 1000, y=hits.y * 1000, z=hits.z * 1000))


def test_a_slightly_negative_isochrone_is_ordinary(model, few, tmp_path, warnings):
    at_the_wire = few.iso < 0.01
    few.assign(iso=few.iso.mask(at_the_wire, -0.02)).to_csv(tmp_path / "hits.csv")
    read = read_hits(tmp_path / "hits.csv")
    assert at_the_wire.any() and (read.iso[at_the_wire] == 0).all()
    assert (track(model, read).track_id >= 0).mean() > 0.8 and not warnings()


def test_ids_in_single_precision_are_refused_once_they_can_merge(few, tmp_path):
    few.astype({"event_id": np.float32}).to_parquet(tmp_path / "short.parquet")
    few.assign(event_id=(few.event_id + 2**24).astype(np.float32)).to_parquet(tmp_path / "long.parquet")
    assert read_hits(tmp_path / "short.parquet").event_id.equals(few.event_id)
    with pytest.raises(InputError, match=r"long.parquet, row 1, column event_id: .* float32"):
        read_hits(tmp_path / "long.parquet")


def test_files_keep_event_ids_that_do_not_collide(model, few, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "HITS_PER_CHUNK", 300)
    for name, events in (("a.csv", [1, 3, 5]), ("b.csv", [0, 2, 4])):
        few[few.event_id.isin(events)].to_csv(tmp_path / name)
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    assert read_hits(files).event_id.equals(few.event_id)
    assert (
        "Warning"
        not in cli("track", "--model", "panda-fts", *files, "-o", tmp_path / "out.csv", *SET_FIELD).stderr
    )
    assert groups(pd.read_csv(tmp_path / "out.csv")) == groups(track(model, few))


def test_ids_that_collide_late_in_a_file_are_all_raised_with_a_warning(few, tmp_path, monkeypatch, warnings):
    monkeypatch.setattr(detector, "EVENTS_PER_CHUNK", 1)
    for name, events in (("a.csv", [1, 4, 5]), ("b.csv", [0, 2, 4])):
        few[few.event_id.isin(events)].to_csv(tmp_path / name)
    assert read_hits(tmp_path).event_id.unique().tolist() == [1, 4, 5, 6, 8, 10]
    assert "b.csv repeats the event_id 4 of an earlier file, so all its ids are raised by 6." in warnings()
