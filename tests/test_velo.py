import gzip
import json
import math
import re
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import cli, disguised, groups, simulated

from trackfpga import InputError, evaluate, load_model, predict, read_hits, track
from trackfpga.config import Search
from trackfpga.detectors.reading import describe
from trackfpga.detectors.velo.reader import owners
from trackfpga.detectors.velo.simulator import toy_velo
from trackfpga.methods.triplets import graphs as triplets
from trackfpga.methods.triplets.graphs import build_triplets
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.stitching import join_clones, stitch
from trackfpga.nn.model import builder_of

EVENT = {
    "x": [-10, -9, -11, -12],
    "y": [1, 2, 1, 1],
    "z": [-288, -287, -263, -238],
    "module_prefix_sum": [0, 2, 2, 3, 3] + [4] * 48,
    "montecarlo": {
        "description": ["hits", "pid", "isLong"],
        "particles": [[[3, 0, 2], 211, 1], [[2], 11, 0]],
    },
}
OLDER = {
    "hit_id": [40, 7, 2**40, 12],
    **{f"hit_{axis}": EVENT[axis] for axis in "xyz"},
    "module_hits_starting_index": [0, 2, 2, 3, 3] + [4] * 47,
    "module_number_of_hits": [2, 0, 1, 0, 1] + [0] * 47,
}
OLDER_TRUTH = {
    "description": ["mcp_id", "mcp_islong", "mcp_isvelo", "mcp_hits"],
    "particles": [[211, 1, 1, [12, 40, 2**40]], [11, 0, 1, [2**40]], [211, 0, 0, [7]]],
}


@pytest.fixture(scope="module")
def model():
    return load_model("velo-triplet")


def test_an_event_keeps_its_number_and_every_owner_of_a_hit(tmp_path):
    (tmp_path / "velo_event_12.json").write_text(json.dumps(EVENT, indent=2), encoding="utf-8-sig")
    (tmp_path / "velo_event_3.JSON.gz").write_bytes(gzip.compress(json.dumps(EVENT).encode()))
    hits = read_hits([tmp_path / "velo_event_12.json", tmp_path / "velo_event_3.JSON.gz"])
    assert hits.event_id.tolist() == [3] * 4 + [12] * 4 and hits.module.tolist()[:4] == [0, 0, 2, 4]
    owned = owners(hits.head(4))[["row", "particle_id", "kind"]]
    assert sorted(owned.to_numpy().tolist()) == [[0, 0, 2], [2, 0, 2], [2, 1, 0], [3, 0, 2]]
    cli("ingest", tmp_path, "-o", tmp_path / "out/hits.csv")
    pd.testing.assert_frame_equal(owners(read_hits(tmp_path / "out/hits.csv")), owners(hits))


@pytest.mark.parametrize("word", ["module", "sensor"])
def test_the_older_layout_keeps_its_hit_ids(tmp_path, word):
    text = json.dumps({"event": OLDER, "montecarlo": OLDER_TRUTH}).replace("module_", f"{word}_")
    (tmp_path / "5.json").write_text(text)
    hits = read_hits(tmp_path)
    expected = [[5, 7, -9, 0], [5, 12, -12, 4], [5, 40, -10, 0], [5, 2**40, -11, 2]]
    assert hits[["event_id", "hit_id", "x", "module"]].to_numpy().tolist() == expected
    owned = owners(hits)[["row", "particle_id", "kind"]]
    assert sorted(owned.to_numpy().tolist()) == [[0, 2, 0], [1, 0, 2], [2, 0, 2], [3, 0, 2], [3, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps(EVENT)[:40], "Invalid JSON"),
        ("[]", "should be an object"),
        (json.dumps(EVENT | {"y": [1, 2, 3]}), "have 4, 3 and 4 entries"),
        (json.dumps(EVENT | {"x": [1, math.nan, 1, 1]}), "at x.1: .* finite"),
        (json.dumps(EVENT | {"module_prefix_sum": [0, 4]}), "module_prefix_sum must be 53 numbers"),
        (json.dumps(EVENT | {"module_prefix_sum": [0, 3, 2] + [4] * 50}), "module_prefix_sum must"),
        (json.dumps(EVENT | {"module_prefix_sum": [0, 1, 1, 3, 3] + [4] * 48}), "Correct module_prefix_sum"),
        (json.dumps(EVENT | {"z": [-28.8, -28.7, -26.3, -23.8]}), "lengths in mm"),
        (json.dumps({"event": OLDER | {"hit_id": [1, 2, 2, 3]}}), "hit_id 2 repeats"),
        (json.dumps({"event": OLDER | {"hit_z": [1]}}), "have 4, 4, 4 and 1 entries"),
        (json.dumps({"event": OLDER | {"module_hits_starting_index": [0] * 52}}), "share out the 4 hits"),
        (json.dumps({"event": {"hit_id": []}}), "at event.hit_x: Field required"),
    ],
)
def test_a_bad_event_gets_status_2_and_no_output(tmp_path, text, message):
    (path := tmp_path / "velo_event_0.json").write_text(text)
    error = cli("track", "--model", "velo-triplet", path, "-o", tmp_path / "tracks.csv", status=2).stderr
    assert re.search(message, error) and path.name in error and list(tmp_path.iterdir()) == [path]


def test_bad_truth_is_refused_only_where_it_is_read(tmp_path):
    truth = {"description": ["hits"], "particles": [[[4]]]}
    (path := tmp_path / "event_0.json").write_text(json.dumps(EVENT | {"montecarlo": truth}))
    assert "names hit 4" in cli("info", path, status=2).stderr and len(read_hits(path, truth=False)) == 4


def test_events_with_and_without_truth_are_tracked_together(tmp_path):
    for number, truth in enumerate((EVENT["montecarlo"], {}, None)):
        (tmp_path / f"event_{number}.json").write_text(json.dumps(EVENT | {"montecarlo": truth}))
    with pytest.raises(InputError, match="has truth, but"):
        read_hits(tmp_path)
    told = cli("track", "--model", "velo-triplet", tmp_path, "-o", tmp_path / "tracks.csv").stderr
    assert pd.read_csv(tmp_path / "tracks.csv").event_id.tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert "lies in an input folder" in told


def test_two_files_of_one_event_are_refused(tmp_path):
    for name in ("a_1.json", "b_01.json"):
        (tmp_path / name).write_text(json.dumps(EVENT))
    with pytest.raises(InputError, match="name the same event"):
        read_hits(tmp_path)


def margins(a, b, c, search):
    """Each cut's value over its limit, in real numbers."""
    turns = [abs(math.remainder(math.atan2(one.y, one.x) - math.atan2(b.y, b.x), math.tau)) for one in (a, c)]
    slopes = [
        abs(getattr(one, axis) - getattr(b, axis)) / abs(one.z - b.z) for one in (a, c) for axis in "xy"
    ]
    share = (b.z - a.z) / (c.z - a.z)
    residual = max(abs(a.x + share * (c.x - a.x) - b.x), abs(a.y + share * (c.y - a.y) - b.y))
    allowed = search.displaced_residual if turns[0] > search.displaced_beyond else search.max_residual
    if abs(turns[0] - search.displaced_beyond) < 3e-4:  # either residual may hold
        return (1,)
    return max(turns) / search.phi_window, max(slopes) / search.max_slope, residual / allowed


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 999), st.floats(0.05, 3), st.floats(0.1, 2), st.floats(1, 10))
def test_both_searches_equal_brute_force(seed, window, slope, residual):
    hits = toy_velo(2, seed).query("18 <= module <= 26 and particle_id < 60")
    search = Search(
        phi_window=window, max_slope=slope, max_residual=residual, displaced_residual=residual / 2
    )
    planes, every = {key: list(own.itertuples()) for key, own in hits.groupby(["event_id", "module"])}, {}
    for (event, module), (before, after) in product(planes, search.gaps):
        for a, b, c in product(*(planes.get((event, module + gap), []) for gap in (-before, 0, after))):
            every[event, a.hit_id, b.hit_id, c.hit_id] = max(margins(a, b, c, search))
    windowed, exhaustive = (
        list(build_triplets(hits, own).edge_hits().itertuples(index=False, name=None))
        for own in (search, Search(mode="exhaustive"))
    )
    assert sorted(exhaustive) == sorted(every) and Planes.of(hits).combinations(search.gaps) == len(every)
    # The search's integers may fall on either side within a percent of a cut.
    assert {key for key, worst in every.items() if worst < 0.99} <= set(windowed)
    assert all(every[key] < 1.01 for key in windowed) and len(set(windowed)) == len(windowed)


def test_blocks_of_the_search_join_up(model, monkeypatch):
    model = model.with_settings({"triplets.search.mode": "window"})
    hits = simulated(model, 2)
    expected = predict(model, hits, "fixed")
    monkeypatch.setattr(triplets, "TRIPLETS_AT_ONCE", 3)
    pd.testing.assert_frame_equal(predict(model, hits, "fixed"), expected)


def test_stitching_takes_the_best_chain_and_joins_a_track_across_a_gap():
    positions = np.array(
        [[0.1 * z + 6, 1, z] for z in (0, 25, 50, 75, 200, 225, 250)] + [[30, 9, 275]], float
    )
    index, scores = (
        np.array([[0, 1, 0, 4, 2], [1, 2, 1, 5, 3], [2, 3, 3, 6, 7]]),
        np.array([0.9, 0.9, 0.95, 0.8, 0.04]),
    )
    head = stitch(8, index, scores, threshold=0.03, track_threshold=0.15)
    assert head.tolist() == [0] * 4 + [4] * 3 + [-1]
    assert join_clones(positions, np.array([0, 8]), head, 0.1).tolist() == [0] * 7 + [-1]


@pytest.mark.parametrize("backend", ["torch", "fixed"])
def test_truth_row_order_and_hit_ids_change_no_track(model, backend):
    hits = simulated(model, 3)
    other = disguised(hits)
    assert groups(track(model, other, backend).assign(hit_id=other.old_id.to_numpy())) == groups(
        track(model, hits, backend)
    )
    assert track(model, hits.head(1), backend).track_id.tolist() == [-1]


@pytest.mark.parametrize("mode", ["window", "exhaustive"])
def test_the_other_searches_find_the_same_tracks_with_the_shipped_network(model, mode):
    hits = simulated(model, 1)
    nearest = groups(track(model, hits))
    other = groups(track(model.with_settings({"triplets.search.mode": mode}), hits))
    assert len(nearest & other) > 0.9 * len(nearest) > 40


def test_a_network_of_the_windows_is_refused_the_nearest_search():
    stored = load_model(Path(__file__).with_name("stored") / "format-1/velo-triplet")
    with pytest.raises(InputError, match="needs a network trained with"):
        stored.with_settings({"triplets.search.mode": "nearest"})


def test_the_true_triplets_of_an_exhaustive_search_are_counted_without_running_it(model):
    hits = simulated(model, 1).sample(frac=0.7, random_state=0).sort_values("hit_id")
    for name, kept in evaluate(model, hits)["true_kept"].items():
        gaps = {"triplets.search.gaps": [[2, 2]]} if name == "neighbours_alone" else {}
        every = model.with_settings({"triplets.search.mode": "exhaustive"} | gaps)
        assert (
            0 < kept == builder_of(every.design).efficiency(hits, every.design, 0, every.graphs(hits)[0]) < 1
        )


def test_the_shipped_model_keeps_its_quality_and_our_metrics_equal_the_scorer(model, shared, tmp_path):
    for name in ("truth", "bare"):
        (tmp_path / name).mkdir()
    for number in range(350, 400):
        (tmp_path / f"truth/velo_event_{number}.json.gz").symlink_to(
            path := shared / f"data/velo/minbias/velo_event_{number}.json.gz"
        )
        event = json.loads(gzip.decompress(path.read_bytes()))
        del event["montecarlo"]
        (tmp_path / f"bare/velo_event_{number}.json").write_text(json.dumps(event))
    cli("track", "--model", "velo-triplet", tmp_path / "bare", "-o", tmp_path / "tracks.csv")
    command = [sys.executable, shared / "tools/score_velo.py", tmp_path / "truth", tmp_path / "tracks.csv"]
    scored = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    hits = read_hits(tmp_path / "truth")
    ours = evaluate(model, hits)
    assert {name: ours["torch"]["tracks"][name] for name in scored} == pytest.approx(scored)
    for figures in (scored, ours["fixed"]["tracks"]):
        assert figures["efficiency"] >= 0.975 and figures["long_efficiency"] >= 0.99
        assert max(figures["ghost_rate"], figures["clone_rate"]) <= 0.013


def test_the_shipped_model_copes_with_the_upgrades_occupancy(model, shared):
    figures = evaluate(model, read_hits(shared / "data/velo/upgrade2"))["fixed"]["tracks"]
    assert figures["efficiency"] >= 0.95 and figures["ghost_rate"] <= 0.04


def test_the_reference_files_give_their_known_counts(shared):
    for path, counts in (("minbias/velo_event_0.json.gz", [996, 153]), ("upgrade2", [13_538, 1562])):
        assert [describe(shared / "data/velo" / path)[key] for key in ("hits", "particles")] == counts
