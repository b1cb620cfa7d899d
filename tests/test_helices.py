import numpy as np
import pandas as pd
import pytest
from support import ROOT, disguised, groups

from trackfpga import evaluate, load_config, load_model, predict, track
from trackfpga.config import Redvid
from trackfpga.detectors.redvid.simulator import simulate_redvid
from trackfpga.methods.transformer.helices import candidate_twists, search_helices

CONFIG = load_config(ROOT / "configs/redvid-helical.yaml")
SPAN = CONFIG.transformer.waves.twist_span


@pytest.fixture(scope="module")
def model():
    return load_model("redvid-helical")


def helices(events, **keys):
    return simulate_redvid(Redvid(shape="helical", barrels=(1, 2), **keys), events, seed=11)


def test_each_hit_has_its_tracks_twist_once_among_its_candidates():
    hits = helices(3, smearing=0)
    true = (hits.azimuthal_coeff / hits.pitch_coeff.abs()).to_numpy()
    rows, twists = map(np.concatenate, zip(*candidate_twists(hits[[*"xyz"]].to_numpy(), SPAN), strict=True))
    assert sorted(rows[np.isclose(twists, true[rows])]) == list(range(len(hits)))
    assert np.bincount(rows).max() == 4


def test_the_targets_are_what_exact_hits_give(model):
    hits = helices(2, smearing=0)
    sets = model.graphs(hits)[0]
    own = sets.node_hits().merge(hits)
    slope, twist, side, turn = sets.targets.T
    depth = own.z * side
    np.testing.assert_allclose(
        slope * depth * np.exp(1j * turn * twist * depth), own.x + 1j * own.y, atol=1e-4
    )


def test_the_search_finds_exact_helices_and_nothing_among_few_hits():
    hits = helices(1, smearing=0, tracks=(12, 12))
    labels = search_helices(hits[[*"xyz"]].to_numpy(), SPAN)
    assert groups(hits.assign(track_id=labels)) == groups(hits.assign(track_id=hits.particle_id))
    assert search_helices(np.array([[1.0, 0, 0]]), SPAN).tolist() == [-1]


def test_the_shipped_model_is_its_configs_and_beats_what_single_hits_give(model):
    assert model.design.transformer == CONFIG.transformer
    figures = {
        name: own["tracks"]["fit_accuracy"]
        for name, own in evaluate(model, helices(40)).items()
        if "tracks" in own
    }
    assert figures["torch"] >= 0.96 and figures["fixed"] >= 0.955 and figures["helix_search"] >= 0.97
    assert figures["raw_directions"] < 0.1 and figures["raw_slopes"] < 0.85


def test_truth_and_row_order_change_no_track_and_the_kernel_no_bit(model):
    hits = helices(2)
    other = disguised(hits)
    found = track(model, other, "fixed").assign(hit_id=other.old_id.to_numpy())
    assert groups(found) == groups(track(model, hits, "fixed"))
    pd.testing.assert_frame_equal(
        predict(model, hits, "hls"), predict(model, hits, "fixed"), check_exact=True
    )


@pytest.mark.parametrize("backend", ["torch", "fixed"])
def test_a_lone_helix_is_found(model, backend):
    assert (track(model, helices(20, tracks=(1, 1)), backend).track_id == 0).mean() > 0.9


@pytest.mark.parametrize("shape", ["linear", "helical"])
def test_hits_on_no_known_helix_get_a_warning(model, caplog, shape):
    track(model, simulate_redvid(Redvid(shape=shape), 4, seed=1))
    assert ("another unit or geometry" in caplog.text) == (shape == "linear")
