import gzip
import math
import shutil
from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import cli, disguised, groups, simulated

from trackfpga import InputError, evaluate, load_model, predict, read_hits, track
from trackfpga.config import Data, PixelGraph
from trackfpga.detectors.reading import describe
from trackfpga.detectors.selection import select_by_truth
from trackfpga.detectors.trackml.pixels import build_pixel_graphs
from trackfpga.detectors.trackml.simulator import toy_trackml
from trackfpga.methods.majority import majority_figures

LONG_ID = 2**59 + 1
BARREL = [(8, 2), (8, 4), (8, 6), (8, 8)]
ARMS = [[(9, n) for n in range(2, 15, 2)], [(7, n) for n in range(14, 1, -2)]]
NEXT_RADIUS = {(8, 2): 72, (8, 4): 116, (8, 6): 172}


@pytest.fixture(scope="module")
def model():
    return load_model("trackml-gnn")


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data/trackml"


@pytest.fixture
def event(tmp_path):
    """An event as the challenge ships it, with ids that no float holds."""
    hits = toy_trackml(1, seed=1).head(200)
    hits = hits.assign(particle_id=np.where(hits.index < 5, 0, hits.particle_id + LONG_ID), weight=0.005)
    prefix = tmp_path / "event000001234"
    hits[["hit_id", "x", "y", "z", "volume_id", "layer_id"]].to_csv(f"{prefix}-hits.csv", index=False)
    hits[["hit_id", "particle_id", "weight"]][::-1].to_csv(f"{prefix}-truth.csv.gz", index=False)
    particles = hits[5:].drop_duplicates("particle_id")
    particles[["particle_id", "px", "py", "pz", "q"]].to_csv(f"{prefix}-particles.csv", index=False)
    (tmp_path / "event000001234-cells.csv").write_text("hit_id,ch0\n1,2\n")
    return prefix, hits


def edge_set(graphs):
    return set(graphs.edge_hits().itertuples(index=False, name=None))


def brute_force(hits, rules):
    joined = {pair for line in (BARREL, *ARMS) for pair in zip(line, line[1:], strict=False)}  # noqa: RUF007
    joined |= {(layer, arm[0]) for layer in BARREL[:3] for arm in ARMS}
    for a, b in permutations(hits.assign(r=np.hypot(hits.x, hits.y)).itertuples(), 2):
        inner, outer = (a.volume_id, a.layer_id), (b.volume_id, b.layer_id)
        if a.event_id != b.event_id or (inner, outer) not in joined or b.r <= a.r:
            continue
        turn, rise = math.atan2(a.x * b.y - a.y * b.x, a.x * b.x + a.y * b.y), (b.z - a.z) / (b.r - a.r)
        through = (
            inner in BARREL and outer not in BARREL and abs(a.z + rise * (NEXT_RADIUS[inner] - a.r)) <= 491
        )
        if (
            abs(turn) / (b.r - a.r) <= rules.max_phi_slope
            and abs(a.z - a.r * rise) <= rules.max_z0
            and not through
        ):
            yield a.event_id, a.hit_id, b.hit_id


def test_an_event_is_read_by_its_prefix_folder_or_files_with_exact_ids(event, tmp_path):
    prefix, hits = event
    for given_as in (prefix, tmp_path, sorted(tmp_path.iterdir())):
        found = read_hits(given_as)
        assert found.particle_id.tolist() == hits.particle_id.tolist()
        assert set(found.event_id) == {1234}
        np.testing.assert_allclose(found.pt, hits.pt.where(hits.particle_id != 0, 0))
    cli("ingest", prefix, "-o", tmp_path / "out/flat.csv")
    pd.testing.assert_frame_equal(read_hits(tmp_path / "out/flat.csv"), found)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("hits.csv", lambda table: table.assign(x=table.x / 10, y=table.y / 10), "Give lengths in mm"),
        ("hits.csv", lambda table: table.assign(layer_id=3), "row 2, column layer_id: 3 is no layer"),
        ("hits.csv", lambda table: table.assign(volume_id=99), "99 is no volume"),
        ("hits.csv", lambda table: table.assign(event_id=table.index % 2), "named as one event"),
        ("truth.csv.gz", lambda table: table.head(50), "lacks hit_id 0 of"),
        ("truth.csv.gz", lambda table: table.astype(float), "has lost digits"),
        ("particles.csv", lambda table: pd.concat([table, table]), "particle_id: .* repeats"),
    ],
)
def test_a_bad_event_is_refused(event, name, change, message):
    path = f"{event[0]}-{name}"
    change(pd.read_csv(path)).to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        read_hits(event[0])


def test_a_file_with_a_header_alone_is_an_empty_event(event, tmp_path):
    for ending in ("hits.csv", "truth.csv.gz", "particles.csv"):
        pd.read_csv(f"{event[0]}-{ending}").head(0).to_csv(tmp_path / f"event2-{ending}", index=False)
    assert [describe(tmp_path)[key] for key in ("events", "empty_events", "hits")] == [2, 1, 200]
    pd.testing.assert_frame_equal(read_hits(tmp_path), read_hits(event[0]))


def test_the_reference_files_give_their_known_counts(data):
    keys = "events", "hits", "particles", "noise_hits"
    assert [describe(data / "small_complete")[key] for key in keys] == [1, 5527, 468, 829]
    assert [describe(data / "pixel_pt1")[key] for key in keys] == [80, 420_042, 91_477, 0]
    with gzip.open(data / "small_complete/event000000001-truth.csv.gz", "rt") as file:
        written = dict(map(int, line.split(",")[:2]) for line in list(file)[1:])
    hits = read_hits(data / "small_complete")
    assert dict(zip(hits.hit_id.tolist(), hits.particle_id.tolist(), strict=True)) == written


@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    st.integers(0, 999),
    st.sampled_from([1e-4, 6e-4, 0.01]),
    st.floats(50, 400),
    st.integers(1, 8),
    st.integers(1, 8),
)
def test_edges_equal_brute_force_in_any_sectors(seed, slope, z0, in_phi, in_eta):
    hits = toy_trackml(2, seed)
    hits = hits[np.abs(np.arctan2(hits.y, hits.x)) > 2.9]  # around the cut of the azimuth
    rules = PixelGraph(max_phi_slope=slope, max_z0=z0, phi_sectors=in_phi, eta_sectors=in_eta)
    graphs, expected = build_pixel_graphs(hits, rules), set(brute_force(hits, rules))
    assert edge_set(graphs) == expected and len(graphs.edges) == len(expected) > 0


def test_an_edge_across_a_border_lies_in_its_outer_hits_sector_or_is_dropped():
    hits, rules = toy_trackml(1, seed=2), PixelGraph(phi_sectors=8, eta_sectors=8)
    eta = np.arcsinh(hits.z / np.hypot(hits.x, hits.y))
    sector = (
        1 + 8 * ((np.arctan2(hits.y, hits.x) + np.pi) // (np.pi / 4)) + np.clip((eta + 4) // 1, 0, 7)
    ).to_numpy()
    copied = build_pixel_graphs(hits, rules)
    inner, outer = sector[copied.hit_id[copied.edge_index]]
    np.testing.assert_array_equal(copied.sector[copied.edge_graph], outer)
    dropped = build_pixel_graphs(hits, rules.model_copy(update={"border": "drop"}))
    assert len(dropped.edges) == (inner == outer).sum() < len(copied.edges)
    assert len(dropped.nodes) == len(hits) < len(copied.nodes)


def test_truth_row_order_and_hit_ids_change_no_track(model):
    hits = simulated(model, 2)
    other = disguised(hits)
    found = track(model, other).assign(hit_id=other.old_id.to_numpy())
    assert groups(found) == groups(track(model, hits)) and found.track_id.max() > 150


@pytest.mark.parametrize("backend", ["torch", "fixed"])
def test_events_with_one_hit_or_no_pixel_hit_pass(model, backend):
    one = simulated(model, 1).head(1)
    for hits in (one, one.assign(volume_id=13)):
        assert track(model, hits, backend).track_id.tolist() == [-1]
        assert predict(model, hits, backend).empty


def test_small_events_share_no_particle_and_keep_their_sizes():
    hits = toy_trackml(3, seed=1)
    (small,) = select_by_truth([hits], Data(truth_min_pt=2.3, small_events=(10, 50)), 1, "toys")
    assert small.groupby("event_id").particle_id.nunique().between(10, 50).all()
    assert small.groupby("particle_id").event_id.nunique().max() == 1
    assert small.particle_id.value_counts().min() >= 4 and small.pt.min() > 2.3
    assert set(small.event_id // 1000) == {0, 1, 2}


def test_majority_figures_equal_a_loop():
    rng = np.random.default_rng(0)
    hits = pd.DataFrame({"event_id": rng.integers(2, size=400), "particle_id": rng.integers(-1, 40, 400)})
    hits["weight"] = rng.random(400) * (hits.particle_id >= 0)
    track_id = np.where(rng.random(400) < 0.7, hits.particle_id, rng.integers(-1, 45, 400))
    sizes, found, weights, fitted = (
        Counter(zip(hits.event_id, hits.particle_id, strict=True)),
        0,
        Counter(),
        0,
    )
    for (event, _), own in hits[track_id >= 0].groupby(["event_id", track_id[track_id >= 0]]):
        particle, shared = Counter(own.particle_id).most_common(1)[0]
        if particle >= 0 and 2 * shared > len(own) and 2 * shared > sizes[event, particle]:
            found, fitted = found + (sizes[event, particle] >= 3), fitted + shared * (len(own) >= 4)
            weights[event] += (
                own.weight[own.particle_id == particle].sum() / hits.weight[hits.event_id == event].sum()
            )
    figures = majority_figures(hits, track_id)
    assert 0.3 < figures["efficiency"] == found / sum(n >= 3 and key[1] >= 0 for key, n in sizes.items()) < 1
    assert (figures["trackml_score"], figures["fit_accuracy"]) == pytest.approx(
        (weights.total() / 2, fitted / 400)
    )


def test_the_shipped_model_meets_its_targets_with_no_truth(model, data, tmp_path):
    cli("ingest", data / "pixel_pt1", "--set", "data.truth_min_pt=2", "-o", tmp_path / "fast.parquet")
    hits = pd.read_parquet(tmp_path / "fast.parquet").query("event_id >= 1070")
    hits[["event_id", "x", "y", "z", "volume_id", "layer_id"]].to_csv(tmp_path / "bare.csv", index=False)
    particle = hits.set_index(["event_id", hits.groupby("event_id").cumcount()]).particle_id
    aucs = {}
    for backend in ("torch", "fixed"):
        cli(
            "predict",
            "--model",
            "trackml-gnn",
            "--backend",
            backend,
            tmp_path / "bare.csv",
            "-o",
            tmp_path / "e.csv",
        )
        edges = pd.read_csv(tmp_path / "e.csv")
        a, b = (
            particle[pd.MultiIndex.from_frame(edges[["event_id", end]])].to_numpy()
            for end in ("hit_a", "hit_b")
        )
        aucs[backend] = roc_auc_score(a == b, edges.score)
        assert (a == b).sum() / len(hits) > 0.55 and not edges.duplicated(
            ["event_id", "hit_a", "hit_b"]
        ).any()
    assert aucs["torch"] >= 0.995 and aucs["torch"] - aucs["fixed"] <= 0.002
    assert evaluate(model, hits)["torch"]["edges"]["auc"] == pytest.approx(aucs["torch"])


def test_the_unfiltered_event_is_scored_whole(data, tmp_path):
    shutil.copy(data / "raw/event000021000-hits.csv.gz", tmp_path)
    cli("track", "--model", "trackml-gnn", tmp_path, "-o", tmp_path / "out/tracks.parquet")
    tracks = pd.read_parquet(tmp_path / "out/tracks.parquet")
    assert len(tracks) == 125_576 and tracks.track_id.max() > 1000
