"""The VELO's core from hits to scored triplets: brute force equals the host, and the host the Verilog."""

import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import velo_reference
from support import bare_python, cli, follow_readme, make, simulated

from trackfpga import (
    CheckError,
    InputError,
    estimate,
    load_model,
    predict,
    read_hits,
    track,
    write_project,
)
from trackfpga.hardware.rtl.project import read_field_map
from trackfpga.hardware.rtl.simulation import build
from trackfpga.methods.triplets.nearest import STATIONS, Stations, kink_limit, nearest_triplets
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.rtl import vectors, words
from trackfpga.methods.triplets.rtl.core import SearchCore
from trackfpga.methods.triplets.rtl.sequencing import IDLE, schedule

CAPACITY = 45
SMALL = {"hardware.lanes": 5, "hardware.test_graphs": 2, "triplets.search.max_station_hits": CAPACITY}


@pytest.fixture(scope="module")
def model():
    """Five lanes leave one idle in a round."""
    return load_model("velo-triplet").with_settings(SMALL)


@pytest.fixture(scope="module")
def hits(model):
    return simulated(model, 2)


@pytest.fixture(scope="module")
def project(model, hits, tmp_path_factory):
    write_project(model, "rtl", folder := tmp_path_factory.mktemp("search"), hits)
    return folder


@pytest.fixture(scope="module")
def bench(project):
    return build(project, read_field_map(project, "triplets"), "cxxrtl")


def real_hits(shared, *names):
    return read_hits([shared / f"data/velo/{name}.json.gz" for name in names])


def assert_equals_brute_force(points, starts, search):
    index, features = nearest_triplets(points, starts, search)
    expected = list(velo_reference.triplets(points, starts, kink_limit(search), search.max_station_hits))
    assert np.column_stack([index.T, features]).tolist() == expected and len(expected) > 500


def test_the_hosts_search_equals_brute_force_on_corner_cases(model):
    wild = [vectors.wild_triplets(80, np.random.default_rng(seed)) for seed in range(10)]
    events = vectors.shuffled(vectors.corner_events(CAPACITY) + wild)
    assert_equals_brute_force(*events, model.design.triplets.search)


def test_the_hosts_search_equals_brute_force_on_a_real_event(model, shared):
    search = model.design.triplets.search.model_copy(update={"max_station_hits": 1024})
    assert_equals_brute_force(*Stations.of(Planes.of(real_hits(shared, "minbias/velo_event_351"))), search)


@pytest.mark.parametrize("lanes", range(1, 26))
def test_every_station_is_searched_once_and_no_two_lanes_share_partners(lanes):
    rounds = schedule(STATIONS, lanes)
    assert sorted(rounds[rounds != IDLE]) == list(range(1, STATIONS - 1)) and rounds.shape[1] <= lanes
    for stations in rounds:
        neighbours = [station + step for station in stations[stations != IDLE] for step in (-1, 1)]
        assert len(set(neighbours)) == len(neighbours)


def test_the_verilog_gives_the_models_triplets_under_stalls_and_resets_and_flags_overflow(project, bench):
    streamed = SearchCore.stream_vectors(bench, project / "bench/triplets")
    counts = pd.read_csv(project / "bench/triplets/counts.csv")
    flags = streamed.output.overflow[streamed.output.last].tolist()
    assert flags == (counts.max(axis=1) > CAPACITY).tolist() and set(flags) == {True, False}
    assert streamed.compared == len(pd.read_csv(project / "bench/triplets/triplets.csv")) > 1000
    assert len(set(streamed.logits)) > 50 and 0 in counts.sum(axis=1).tolist()


def test_the_back_end_gives_the_tracks_of_fixed_and_both_count_the_surplus(model, hits, caplog):
    pd.testing.assert_frame_equal(found := track(model, hits, "rtl"), track(model, hits, "fixed"))
    surplus = (hits.groupby(["event_id", hits.module // 2]).size() - CAPACITY).clip(lower=0).sum()
    assert caplog.text.count(f"{surplus} hits lie beyond") == 2 and found.track_id.max() > 50


def test_a_lane_may_have_gaps(model, bench):
    """The hits come in every other word, which doubles their numbers."""
    core = SearchCore(model)
    events = core.searched(*vectors.shuffled([vectors.wild_triplets(60, np.random.default_rng(1))]))
    _, _, number = events.places(events.index)
    spread = np.maximum(2 * events.counts.ravel() - 1, 0)
    cell = np.repeat(np.arange(STATIONS), events.counts[0])
    starts = np.append(0, spread.cumsum())
    rows = starts[cell] + 2 * (np.arange(len(cell)) - events.starts[cell])
    points = np.zeros((starts[-1], 3), np.int64)
    points[rows] = events.points
    sparse = words.Events(points, starts, rows[events.index], events.logits)
    given = words.hit_words(bench.field_map, sparse)
    given.keep[1::2] = False
    answer = bench.run([given], words.triplet_words(bench.field_map, sparse), lambda *_: "a triplet")
    assert answer.compared == number.shape[1] > 20


def test_the_cost_model_has_the_simulated_cycles(model, hits, project, bench):
    timed, modelled = SearchCore(model).timing(bench, project / "bench/triplets"), estimate(model, hits)
    assert timed["timed_events"]["mean_hits"] == round(len(hits) / 2)
    for key in ("latency_cycles", "interval_cycles"):
        assert timed[key] == modelled[key]


def test_a_wrong_or_damaged_vector_is_told(project, bench, tmp_path):
    folder = shutil.copytree(project / "bench/triplets", tmp_path / "vectors")
    triplets = pd.read_csv(folder / "triplets.csv")
    triplets.loc[4, "logit"] ^= 1
    triplets.to_csv(folder / "triplets.csv", index=False)
    with pytest.raises(CheckError, match="of event 0 gives the logit"):
        SearchCore.stream_vectors(bench, folder)
    triplets.assign(hit_c=10**6).to_csv(folder / "triplets.csv", index=False)
    with pytest.raises(InputError, match=r"triplets\.csv is missing, cut short"):
        SearchCore.stream_vectors(bench, folder)


@pytest.mark.parametrize(
    "settings", [{"hardware.network_alone": True}, {"hardware.part": "xc7a100tcsg324-1"}]
)
def test_the_network_alone_keeps_its_ports(model, tmp_path, settings):
    write_project(model.with_settings(settings), "rtl", tmp_path)
    given, scores = read_field_map(tmp_path, "triplets").streams
    assert (given.name, scores.name, given.fields[6].name) == ("s_triplets", "m_scores", "z")


@pytest.mark.slow
@pytest.mark.parametrize(("sound", "faulty"), [("<= 8'h3d", "<= 8'h3c"), (".edges({", ".edges(~{")])
def test_a_fault_in_the_verilog_fails(project, tmp_path, sound, faulty):
    folder = shutil.copytree(project, tmp_path / "faulty")
    (path,) = (path for path in folder.glob("src/*.v") if sound in path.read_text())
    path.write_text(path.read_text().replace(sound, faulty))
    assert "rtl, triplets: lane" in cli("verify", folder, status=1).stderr


@pytest.mark.slow
def test_the_bundle_stands_alone_and_gives_the_triplets_of_my_hits(model, hits, tmp_path, program):
    program("iverilog"), program("verilator")
    small = model.with_settings(
        {"hardware.lanes": 2, "hardware.interface": {"prefix": "v_", "registers": True, "dma": True}}
    )
    write_project(small, "rtl", folder := tmp_path / "bundle")
    mine = hits[(hits.event_id == 0) & hits.module.between(20, 33)].sample(frac=1, random_state=0)
    mine.assign(layer=mine.module // 2).to_csv(folder / "event/triplets/hits.csv", index=False)
    assert follow_readme(folder, bare_python(tmp_path)).count("PASSED") == 2
    names = ["hit_a", "hit_b", "hit_c"]
    found = mine.hit_id.to_numpy()[pd.read_csv(folder / "event/triplets/triplets.csv")[names]].tolist()
    assert sorted(found) == sorted(predict(small, mine, "fixed")[names].to_numpy().tolist()) != []
    make(folder, "lint")
    bench = build(folder, read_field_map(folder, "triplets"), "cxxrtl")
    timed = SearchCore(small).timing(bench, folder / "bench/triplets")
    assert timed["interval_cycles"] == estimate(small)["interval_cycles"]
    assert "'overflows': 2" in make(folder, "cocotb", f"PYTHON={sys.executable}")


@pytest.mark.slow
def test_the_shipped_core_gives_the_same_scores_on_real_events_in_verilator(shared, program):
    program("verilator")
    shipped = load_model("velo-triplet").with_settings({"hardware.simulator": "verilator"})
    hits = real_hits(shared, "upgrade2/velo_event_0", *(f"minbias/velo_event_{n}" for n in range(350, 360)))
    expected = predict(shipped, hits, "fixed")
    pd.testing.assert_frame_equal(predict(shipped, hits, "rtl"), expected, check_exact=True)
    assert len(expected) > 15_000
