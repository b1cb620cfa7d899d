from dataclasses import replace

import numpy as np
import pytest
import torch
from support import simulated

from trackfpga import (
    estimate,
    load_model,
    quantize_network,
    simulate_hits,
    train_integers,
    verify,
    write_project,
)
from trackfpga.config import Aware, Quantization, Simulation, Training
from trackfpga.methods.method import mean_auc
from trackfpga.nn.aware import trainable


def signed_digits(number):
    return (3 * abs(number) ^ abs(number)).bit_count()


def with_integers(model, number, integers):
    return replace(model, segments={number: replace(model.segments[number], integers=integers)})


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("panda-thesis", None),
        ("panda-thesis", Quantization(precision="ap_fixed<10,4>")),
        ("panda-thesis", Quantization(precision="ap_fixed<18,8>")),
        ("panda-fts", Quantization(bits=8)),
        ("panda-trigger", None),
        ("trackml-gnn", None),
        ("velo-triplet", None),
    ],
)
def test_the_trained_network_equals_its_integer_model_exactly(name, settings):
    model = load_model(name)
    hits = simulated(model, 60 if name.startswith("panda") else 2)
    number, segment = next(iter(model.segments.items()))
    graphs = model.graphs(hits)[number]
    start = (
        quantize_network(segment.network, segment.scaling, graphs, settings) if settings else segment.integers
    )
    network = trainable(start, Aware(weight_digits=2, lut_price=0.001))
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for *inputs, labels in network.batches(graphs, segment.scaling, np.arange(0, len(graphs), 10)):
        optimizer.zero_grad()
        (
            torch.nn.functional.binary_cross_entropy_with_logits(network(*inputs), labels) + network.penalty()
        ).backward()
        optimizer.step()
    fixed = network.integers()
    np.testing.assert_array_equal(
        network.logits(graphs, segment.scaling), fixed.logit.decode(fixed.logits(graphs))
    )
    assert (fixed.logits(graphs) != start.logits(graphs)).any()
    assert len(np.unique(fixed.logits(graphs))) > 10


def test_a_deep_network_keeps_its_auc_in_integers(hits):
    model = load_model("panda-fts")
    graphs, segment = model.graphs(hits), model.segments[0]
    fixed = quantize_network(segment.network, segment.scaling, graphs[0], Quantization(bits=12))
    assert (
        mean_auc(with_integers(model, 0, fixed), graphs, "fixed") > mean_auc(model, graphs, "torch") - 0.001
    )


@pytest.mark.slow
def test_training_in_integers_saves_luts_at_equal_auc_and_the_verilog_stays_exact(hits, tmp_path):
    model = load_model("panda-thesis").with_settings({"hardware.lanes": 1})
    model = with_integers(model, 1, model.segments[1].integers)
    train, test = (model.graphs(simulate_hits(Simulation(events=1000), seed)) for seed in (1, 2))
    start = quantize_network(
        model.segments[1].network, model.segments[1].scaling, train[1], Quantization(bits=8)
    )
    settings = Aware(epochs=8, learning_rate=0.02, lut_price=0.03, weight_digits=2)
    fixed = train_integers(start, train[1], train[1], settings, Training(batch_size=16), seed=1)
    pruned = with_integers(model, 1, fixed)
    before, after = (estimate(one)["lut"] for one in (model, pruned))
    assert after < 0.85 * before
    assert mean_auc(pruned, test, "fixed") > mean_auc(model, test, "fixed") - 0.002
    weights = np.concatenate(
        [np.ravel(layer.weights) for name, layer in fixed.layers.items() if "edge" in name]
    )
    assert max(map(signed_digits, weights.tolist())) == 2 and (weights == 0).mean() > 0.15
    write_project(pruned, "rtl", tmp_path, hits)
    assert verify(tmp_path)["compared"] > 3000
