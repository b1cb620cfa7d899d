import json
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from support import ROOT, cli, disguised, groups, simulated, trained

from trackfpga import InputError, evaluate, load_model, predict, read_hits, track
from trackfpga.config import Redvid
from trackfpga.detectors.redvid.simulator import simulate_redvid
from trackfpga.methods.transformer.calibration import quantize_encoder
from trackfpga.methods.transformer.clusters import classify
from trackfpga.methods.transformer.onnx.runtime import events_of, run_in_turn

pytestmark = pytest.mark.usefixtures("quick_figures")
SMALL = ["simulation.events=120", "redvid.tracks=[2, 4]", "training.epochs=4", "training.warm_up=20"]
SMALL += ["transformer.layers=1", "training.learning_rate=0.01", "hardware.test_graphs=2"]


@pytest.fixture(scope="module")
def model():
    return load_model("redvid-encreg")


@pytest.fixture(scope="module")
def hits(model):
    return simulated(model, 6)


def test_linear_tracks_cross_every_disk_with_the_stated_smearing(tmp_path):
    cli("simulate", "--detector", "redvid", "--events", 60, "--seed", 3, "-o", tmp_path / "run")
    hits = pd.read_csv(tmp_path / "run.csv")
    assert list(hits) == ["event_id", "hit_id", "x", "y", "z", "particle_id"]
    assert hits.groupby("event_id").particle_id.nunique().between(10, 50).all()
    tracks = hits.assign(disk=hits.z.round().abs()).groupby(["event_id", "particle_id"])
    assert set(tracks.disk.agg(lambda disks: tuple(sorted(disks)))) == {tuple(range(2, 11))}
    assert (hits.z - hits.z.round()).std() == pytest.approx(0.01, rel=0.05)
    assert abs(hits.hit_id.corr(hits.particle_id)) < 0.5 and (hits.particle_id.diff() == 0).mean() < 0.1


def test_helices_follow_their_coefficients_through_disks_and_barrels():
    hits = simulate_redvid(Redvid(shape="helical", smearing=0, barrels=(1, 2), tracks=(50, 100)), 3, seed=1)
    time, r = hits.z / hits.pitch_coeff, np.hypot(hits.x, hits.y)
    np.testing.assert_allclose(
        hits.x + 1j * hits.y, hits.radial_coeff * time * np.exp(1j * hits.azimuthal_coeff * time)
    )
    on_disk, on_barrel = np.isin(hits.z.abs(), range(2, 11)), np.isin(r.round(9), (1, 2))
    assert (on_disk | on_barrel).all() and on_barrel.any() and hits.z.abs().max() <= 10


def scaled(hits, factor, columns="xyz"):
    return hits.assign(**{name: factor * hits[name] for name in columns})


@pytest.mark.parametrize("factor", [0.001, 0.1, 10])
def test_hits_in_another_unit_are_refused(model, hits, factor):
    one_track = hits.query("event_id == 0 and particle_id == 0")
    for own in (hits, one_track):
        with pytest.raises(InputError, match=r"lengths are [\d.]+ times .* the unit of its training"):
            track(model, scaled(own, factor))


@pytest.mark.parametrize(
    ("factor", "columns"), [(2.54, "xyz"), (0.7, "xyz"), (0.1, "xy"), (10, "xy"), (1, "")]
)
def test_hits_at_an_unlikely_scale_get_a_warning(model, hits, caplog, factor, columns):
    track(model, scaled(hits, factor, columns))
    assert ("another unit or geometry" in caplog.text) == (factor != 1)


@pytest.mark.parametrize("backend", ["torch", "fixed"])
def test_an_event_of_one_track_finds_it_and_scattered_hits_are_none(model, backend, caplog):
    lone = simulate_redvid(Redvid(tracks=(1, 1)), 20, seed=2)
    assert (track(model, lone, backend).track_id == 0).mean() > 0.98
    scattered = simulated(model, 1).drop_duplicates("particle_id").head(7)
    assert (track(model, scattered, backend).track_id == -1).all() and "WARNING" not in caplog.text


def test_files_whose_columns_differ_are_not_mixed_up(hits, tmp_path):
    hits.to_csv(plain := tmp_path / "plain.csv")
    hits.assign(pitch_coeff=1.0).to_csv(wider := tmp_path / "wider.csv")
    error = cli("ingest", wider, plain, "-o", tmp_path / "both.csv", status=2).stderr
    assert "gives pitch_coeff" in error and not (tmp_path / "both.csv").exists()


def test_redvids_own_table_is_read(tmp_path):
    (tmp_path / "hits.csv").write_text(
        "event_id;sub_detector_id;sub_detector_type;track_id;track_type;r_d;theta_d;z_d;hit_id;hit_r;hit_theta;hit_z\n"
        f"0;1;short_strip;7;linear;0.5;{math.pi / 2};-1;0;1.0;{math.pi / 2};-2.0\n"
    )
    (hit,) = read_hits(tmp_path / "hits.csv").to_dict("records")
    expected = {
        "event_id": 0,
        "hit_id": 0,
        "x": 0,
        "y": 1,
        "z": -2,
        "px": 0,
        "py": 0.5,
        "pz": -1,
        "particle_id": 7,
    }
    assert hit == pytest.approx(expected, abs=1e-12)


def test_padding_changes_no_output_and_no_loss(model, hits):
    network, scaling, sets = model.segments[0].network, model.segments[0].scaling, model.graphs(hits)[0]
    ((padded, padding, targets),) = network.batches(sets, scaling, np.array([0]))
    padded[padding] = 99
    together = network.shape.decode(network(padded, padding)[~padding].detach().numpy())
    np.testing.assert_allclose(together, network.outputs(sets, scaling), atol=1e-5)
    singly = [network.loss(*one).item() for one in network.batches(sets, scaling, np.arange(len(sets)))]
    assert network.loss(padded, padding, targets).item() == pytest.approx(
        np.average(singly, weights=sets.node_counts), rel=1e-3
    )


@pytest.mark.parametrize("backend", ["torch", "fixed", "onnx"])
def test_truth_row_order_and_hit_ids_change_no_track(model, hits, backend):
    other = disguised(hits)
    assert groups(track(model, other, backend).assign(hit_id=other.old_id.to_numpy())) == groups(
        track(model, hits, backend)
    )
    assert track(model, hits.head(2), backend).track_id.tolist() == [-1, -1]


def test_the_shipped_model_meets_its_targets(model):
    figures = evaluate(model, simulated(model, 100, seed=11))
    assert (
        figures["torch"]["tracks"]["fit_accuracy"] >= 0.97
        and figures["fixed"]["tracks"]["fit_accuracy"] >= 0.95
    )
    for layer in (
        part for one in model.segments[0].integers.layers for _, part in one if hasattr(part, "weights")
    ):
        assert np.min(layer.weights) >= -128 and np.max(layer.weights) <= 127


def test_the_integer_encoder_nears_torch_as_its_bits_grow(model, hits):
    segment, sets = model.segments[0], model.graphs(hits)[0]
    floating = segment.network.outputs(sets, segment.scaling)
    errors = [
        np.abs(quantize_encoder(segment.network, segment.scaling, sets, bits).outputs(sets) - floating).mean()
        for bits in (6, 8, 10)
    ]
    assert all(coarse > 2.5 * fine for coarse, fine in pairwise(errors)) and errors[1] < 0.005


def test_the_authors_weights_reach_their_known_errors(shared, tmp_path):
    weights = f"transformer.checkpoint={shared / 'data/redvid/encreg_linear_10to50.npz'}"
    authors = trained(tmp_path, "redvid-checkpoint", weights, "simulation.events=10")
    for smearing, most in ((0, 0.0025), (0.03, 0.0045)):
        hits = simulate_redvid(Redvid(smearing=smearing, tracks=(30, 30)), 8, seed=1)
        assert max(evaluate(authors, hits)["torch"]["median_errors"].values()) < most
    with pytest.raises(InputError, match="the unit of its training"):
        track(authors, scaled(hits, 0.1))
    with pytest.raises(InputError, match=r"`decoder\.weight` has the shape \(4, 32\)"):
        trained(tmp_path, "redvid-checkpoint", weights.replace("linear", "trackml"), "simulation.events=10")


def test_a_vote_keeps_a_track_on_the_border_of_a_bin_together():
    logits = np.array([[1, 0, -9, 9, 0]] * 5 + [[0, 0.6, -9, 9, 0]] * 4 + [[-9, -9, 9, 0, 9]] * 4)
    assert classify(logits, [3, 2], rounds=0).tolist() == [0] * 5 + [1] * 4 + [2] * 4
    assert classify(logits, [3, 2]).tolist() == [0] * 9 + [2] * 4


def test_enccla_learns_and_its_run_reports_the_kernels_memory(tmp_path):
    options = [part for setting in [*SMALL, "transformer.bins=[6, 6, 2]"] for part in ("--set", setting)]
    assert (
        "FitAccuracy, fixed point"
        in cli("run", ROOT / "configs/redvid-enccla.yaml", "--out", tmp_path, *options).stdout
    )
    assert (
        json.loads((tmp_path / "evaluate/metrics.json").read_text())["fixed"]["tracks"]["fit_accuracy"] > 0.4
    )
    assert json.loads((tmp_path / "synth.json").read_text())["evidence"]["bram"] == "model"
    model = load_model(tmp_path)
    assert list(predict(model, simulated(model, 1))) == ["event_id", "hit_id", "ux_bin", "uy_bin", "uz_bin"]


def test_training_without_the_parameters_truth_is_refused(tmp_path):
    with pytest.raises(InputError, match="lack the truth for `transformer.parameters`"):  # noqa: RUF043
        trained(tmp_path, "redvid-encreg", *SMALL, "transformer.parameters=[charge]")


def test_onnx_equals_torch_whole_and_in_pieces_and_a_wrong_piece_fails(model, hits, tmp_path):
    pd.testing.assert_frame_equal(predict(model, hits, "onnx"), predict(model, hits), rtol=0, atol=1e-4)
    settings = "--set", "hardware.kernel.layers=[2, 3]", "--set", "hardware.test_graphs=4"
    cli("convert", "--model", "redvid-encreg", "--backend", "onnx", "--out", tmp_path, *settings)
    graphs = {path.stem: onnx.load(path) for path in tmp_path.glob("onnx/*.onnx")}
    pieces, events = [graphs[name] for name in ("before", "chip", "after")], events_of(model.graphs(hits)[0])
    assert [sum(node.op_type == "Softmax" for node in piece.graph.node) for piece in pieces] == [1, 2, 3]
    whole = run_in_turn([graphs["model"]], events)
    np.testing.assert_allclose(run_in_turn(pieces, events), whole, atol=1e-6)
    errors = [np.median(np.abs(run_in_turn([graphs[f"static_a{n}_w{n}"]], events) - whole)) for n in (16, 8)]
    assert 0 < 10 * errors[0] < errors[1] < 0.1
    next(node for node in pieces[1].graph.node if node.op_type == "Relu").op_type = "Abs"
    onnx.save(pieces[1], tmp_path / "onnx/chip.onnx")
    assert "the pieces in turn differ" in cli("verify", tmp_path, status=1).stderr


def test_an_event_beyond_the_capacity_is_reported_and_not_cut(model, hits, tmp_path):
    hits.to_csv(tmp_path / "hits.csv")
    sizes = hits.groupby("event_id").size()
    arguments = (
        "--backend",
        "fixed",
        "--set",
        f"hardware.kernel.max_hits={sizes.max() - 1}",
        tmp_path / "hits.csv",
    )
    warning = cli("track", "--model", "redvid-encreg", *arguments, "-o", tmp_path / "tracks.csv").stderr
    found = pd.read_csv(tmp_path / "tracks.csv").groupby("event_id").track_id.max()
    assert (found < 0).tolist() == (sizes == sizes.max()).tolist()
    assert f"their {sizes[sizes == sizes.max()].sum()} hits get no result" in warning


def test_a_network_with_no_integers_says_so(model, hits):
    bare = replace(model, segments={0: replace(model.segments[0], integers=None)})
    with torch.no_grad(), pytest.raises(InputError, match="has no fixed-point weights"):
        track(bare, hits, "hls")
