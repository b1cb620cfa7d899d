"""What the host does around the VELO's search: sorting, following, the second pass and the overlays."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.special
from support import groups, simulated

from trackfpga import load_model, predict, track
from trackfpga.config import SecondPass, Stitching
from trackfpga.core.logistic import logit
from trackfpga.detectors.velo.overlay import overlaid
from trackfpga.detectors.velo.reader import owners
from trackfpga.detectors.velo.simulator import toy_velo
from trackfpga.methods.triplets.context import SECOND_FEATURES
from trackfpga.methods.triplets.following import Tracks
from trackfpga.methods.triplets.leftovers import MAX_SLOPE, leftover_triplets
from trackfpga.methods.triplets.lookup import Lookup
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.tracks import first_pass
from trackfpga.nn.perceptron.host import float_logits


@pytest.fixture(scope="module")
def model():
    return load_model("velo-triplet")


def on_line(modules, x, y, dx, dy):
    z = 12.5 * np.array(modules)
    return pd.DataFrame({"event_id": 0, "x": x + dx * z, "y": y + dy * z, "z": z, "module": modules})


def event(*particles):
    hits = pd.concat([own.assign(particle_id=n) for n, own in enumerate(particles)], ignore_index=True)
    return hits.assign(hit_id=np.arange(len(hits)))


def test_hits_are_sorted_as_numpy_would():
    rng = np.random.default_rng(0)
    scale = rng.choice([1, 64, 4096], 200_000)  # the coarse ones lie on axes, diagonals and one another
    x, y = rng.integers(-(2**14), 2**14, (2, len(scale))) // scale * scale
    z, module, number = rng.integers(0, [[3], [52], [4]], (3, len(scale)))
    planes = Planes.of(
        pd.DataFrame({"event_id": 9 - number, "x": x / 256, "y": y / 256, "z": z, "module": module})
    )
    azimuth = np.floor(np.arctan2(y, x) / math.tau * 2**16).astype(int) % 2**16
    assert np.array_equal(planes.rows, np.lexsort((y, x, z, azimuth, module, -number)))
    assert np.array_equal(planes.hits[:, 3], azimuth[planes.rows])


def test_the_logit_equals_scipys_in_every_bit():
    scores = np.append(np.random.default_rng(2).random(10_000), [0.3, 0.5, 0.65])
    assert np.array_equal(logit(scores), scipy.special.logit(scores))


def test_the_compiled_networks_equal_torch():
    segment = load_model("velo-triplet").segments[0]
    weights = segment.weights()
    for block, width in (("layers", 8), ("second", len(SECOND_FEATURES))):
        features = np.random.default_rng(1).integers(-64, 64, (300, width), np.int8)
        network = segment.network
        expected = network.get_submodule(block)(network.tensor(features / 16)).detach().numpy()[:, 0]
        assert float_logits(weights, block, features) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def followed(hits, pieces, distance):
    """Return the hits that are on tracks, when the first pass is given only the triplets of `pieces`."""
    planes = Planes.of(hits)
    index = np.ascontiguousarray(np.argsort(planes.rows)[np.array(pieces).T])
    settings = Stitching(clone_distance=0, pick_up_distance=distance)
    tracks = first_pass(planes, Lookup.of(planes), index, np.full(len(pieces), 0.9), settings)
    found = {}
    for row, piece in zip(planes.rows, tracks.piece, strict=True):
        if piece >= 0:
            found.setdefault(tracks.joined[piece], set()).add(row)
    return sorted(map(sorted, found.values()))


@pytest.mark.parametrize("azimuth", [0, -1e-3, 1, math.pi, 4])
def test_a_track_picks_up_hits_both_ways_and_between_its_own(azimuth):
    x, y = math.cos(azimuth), math.sin(azimuth)
    beside = on_line([18], 6 * x - y, 6 * y + x, 0.05 * x, 0.05 * y)
    hits = event(on_line([4, 8, 10, 11, 12, 15, 22], 6 * x, 6 * y, 0.05 * x, 0.05 * y), beside)
    assert followed(hits, [[1, 2, 4]], 0.1) == [[0, 1, 2, 3, 4, 5]]
    assert followed(hits, [[1, 2, 4]], 0) == [[1, 2, 4]]


def test_the_pieces_of_a_particle_are_joined_and_two_particles_side_by_side_are_not():
    broken = on_line([2, 4, 6, 10, 12, 14], 6, 2, 0.06, 0.02)
    assert followed(event(broken), [[0, 1, 2], [3, 4, 5]], 0.1) == [[0, 1, 2, 3, 4, 5]]
    pair = event(broken.head(3), on_line([4, 6, 8], 6.05, 2, 0.06, 0.02))
    assert followed(pair, [[0, 1, 2], [3, 4, 5]], 0.1) == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(("residual", "keep"), [(0.45, 3), (2, 1), (1.5, 8)])
def test_the_second_search_equals_brute_force(residual, keep):
    planes = Planes.of(toy_velo(2, seed=3))
    lookup, tracks = Lookup.of(planes), Tracks.none(len(planes.hits))
    tracks.piece[1::3], tracks.mate[:] = 0, 0
    settings = SecondPass(max_residual=residual, keep=keep)
    index, _ = leftover_triplets(planes, lookup, tracks, settings)
    points, cells = planes.hits[:, :3] / 256, planes.hits[:, 4]
    assert index.shape[1] > 200
    for b in np.flatnonzero(tracks.piece < 0):
        outer = [
            pair
            for back, on in settings.gaps
            if back <= cells[b] % 52 < 52 - on
            for pair in product(
                *(np.flatnonzero((cells == cells[b] + gap) & (tracks.piece < 0)) for gap in (-back, on))
            )
        ]
        a, c = np.array(outer, int).reshape(-1, 2).T
        slopes = (points[c] - points[a]) / (points[c, 2] - points[a, 2])[:, None]
        miss = np.linalg.norm(points[a] + slopes * (points[b, 2] - points[a, 2])[:, None] - points[b], axis=1)
        good = np.flatnonzero((miss < residual) & (np.hypot(*slopes[:, :2].T) <= MAX_SLOPE))
        of_pair = dict(zip(zip(a[good], c[good], strict=True), miss[good], strict=True))
        found = [of_pair.pop((first, last)) for first, _, last in index.T[index[1] == b]]
        assert found == pytest.approx(np.sort(miss[good])[:keep], abs=1e-6)  # ties may fall either way


def test_the_second_pass_finds_a_track_that_the_search_misses(model):
    hits = event(on_line([31, 33, 37, 39], -10, 3, 0.06, 0.01))  # it left no hit in module 35
    assert predict(model, hits).empty
    assert track(model, hits).track_id.tolist() == [0] * 4


def test_an_events_tracks_do_not_depend_on_the_events_beside_it(model):
    hits = simulated(model, 3)
    alone = pd.concat([track(model, own) for _, own in hits.groupby("event_id")], ignore_index=True)
    pd.testing.assert_frame_equal(track(model, hits), alone)


def test_hits_beyond_a_stations_capacity_are_counted(model, caplog):
    hits = simulated(model, 1)
    beyond = (hits.groupby(hits.module // 2).size() - 8).clip(lower=0).sum()
    small = model.with_settings({"triplets.search.max_station_hits": 8})
    assert groups(track(model, hits)) and not caplog.text
    assert (
        len(predict(small, hits)) < len(predict(model, hits)) and f"{beyond} hits lie beyond" in caplog.text
    )


def test_in_a_crowded_event_with_times_a_track_needs_four_modules_and_a_warning_says_so(model, caplog):
    hits = simulated(model, 1)
    every = groups(track(model, hits))
    roomy, crowded = (model.with_settings({"triplets.crowded_beyond": len(hits) - n}) for n in (0, 1))
    assert groups(track(roomy, hits.assign(t=1.0))) == groups(track(crowded, hits)) == every
    kept = groups(track(crowded, hits.assign(t=1.0)))
    assert kept < every and {len(own) for _, own in every - kept} == {3}
    assert f"{len(every - kept)} tracks of three modules are left out" in caplog.text


def test_overlaid_events_keep_every_particle_apart():
    hits = toy_velo(5, seed=1)
    hits.loc[hits.particle_id == 3, "other_particles"] = "4:1 200:0"
    piled = overlaid(hits, 2, np.random.default_rng(0))

    def particles(table):
        owned = owners(table).assign(x=lambda own: table.x.to_numpy()[own.row])
        return sorted(map(sorted, owned.groupby(["event_id", "particle_id"]).x.agg(list)))

    assert particles(piled) == particles(hits) and piled.event_id.unique().tolist() == [0, 1, 2]
    assert not piled.duplicated(["event_id", "hit_id"]).any()
