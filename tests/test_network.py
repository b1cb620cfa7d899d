from pathlib import Path

import numpy as np
import pytest
import torch
from support import cli, score_fts

from trackfpga import (
    EdgeClassifier,
    InputError,
    Scaling,
    build_graphs,
    filter_hits,
    load_model,
    split_events,
    train_network,
)
from trackfpga.config import Filters, GraphRules, Network, Training
from trackfpga.methods.interaction.importing import load_checkpoint
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.metrics import balanced_threshold, edge_figures

CONFIGS = Path(__file__).parents[1] / "configs"


@pytest.fixture(scope="module")
def graphs(hits):
    return build_graphs(filter_hits(hits, Filters()), GraphRules())[1]


def trained(graphs, **settings):
    train, validation = graphs.take(np.arange(45)), graphs.take(np.arange(45, 60))
    settings = Training(**{"epochs": 12, "batch_size": 4} | settings)
    return train_network(
        train, validation, Scaling.fitted(graphs), shape=Network(), settings=settings, seed=3
    )


def test_messages_flow_downstream_along_a_chain():
    torch.manual_seed(0)
    network, v, e = (
        InteractionNetwork(Wiring.of(2, 2, Network(width=16))),
        torch.randn(3, 2),
        torch.randn(2, 2),
    )
    m = [network.edge_block(torch.cat([v[s + 1], v[s], e[s]])) for s in (0, 1)]
    h = [network.node_block(torch.cat([v[n], total])) for n, total in enumerate([torch.zeros(2), *m])]
    expected = torch.cat([network.output_block(torch.cat([h[s + 1], h[s], m[s]])) for s in (0, 1)])
    torch.testing.assert_close(network(v, torch.tensor([[0, 1], [1, 2]]), e), expected)


def test_batched_scores_equal_one_pyg_graph_at_a_time(graphs):
    network, plain = (
        InteractionNetwork(Wiring.of(2, 2, Network())),
        Scaling(node_centre=(0, 0), node_unit=(1, 1), edge_unit=(1, 1)),
    )
    singly = [network(one.x, one.edge_index, one.edge_attr) for one in map(graphs.to_pyg, range(len(graphs)))]
    np.testing.assert_allclose(network.logits(graphs, plain), torch.cat(singly).detach(), atol=1e-4)


@pytest.mark.parametrize(
    "shape",
    [
        Network(width=5),
        Network(width=16, latent=8, rounds=2, both_ways=True),
        Network(width=35, encoder_units=(17,), rounds=3, final_relu=True),
    ],
)
def test_scores_without_torch_equal_torchs_and_do_not_depend_on_the_other_graphs(graphs, shape):
    torch.manual_seed(0)
    network = InteractionNetwork(Wiring.of(2, 2, shape))
    scaling = Scaling.fitted(graphs)
    logits = network.logits(graphs, scaling)
    np.testing.assert_allclose(logits, EdgeClassifier.logits(network, graphs, scaling), atol=1e-5)
    singly = [network.logits(graphs.take(np.array([place])), scaling) for place in range(len(graphs))]
    assert np.array_equal(logits, np.concatenate(singly))
    assert not len(network.logits(graphs.head(0), scaling))


def test_a_loaded_models_module_is_made_on_demand_and_its_changes_count(graphs):
    segment = load_model("panda-thesis").segments[1]
    before = segment.scores(graphs)
    assert isinstance(segment.network, torch.nn.Module)
    assert np.array_equal(segment.scores(graphs), before)
    segment.network.output_block[-1].bias.data += 1
    assert segment.scores(graphs).mean() > before.mean()


def test_training_learns_and_repeats_with_its_seed(graphs):
    first, second = trained(graphs), trained(graphs)
    assert first.history == second.history
    unseen = graphs.take(np.arange(45, 60))
    assert edge_figures(unseen.labels, first.network.scores(unseen, Scaling.fitted(graphs)), 0.5)["auc"] > 0.9


def test_training_stops_early_and_keeps_the_best_epoch(graphs):
    network, history = trained(graphs, epochs=100, patience=2, learning_rate=0.1, decay=1)
    losses = [epoch["validation_loss"] for epoch in history]
    assert np.argmin(losses) == len(losses) - 3 < 97
    unseen = graphs.take(np.arange(45, 60))
    scores = network.scores(unseen, Scaling.fitted(graphs))
    assert -np.log(np.where(unseen.labels, scores, 1 - scores)).mean() == pytest.approx(min(losses), rel=1e-4)


def test_the_split_deals_out_whole_events(hits):
    split = split_events(hits.event_id.to_numpy(), (0.8, 0.1, 0.1), seed=1)
    assert list(map(len, split)) == [48, 6, 6]
    assert sorted(np.concatenate(split)) == list(range(60))
    with pytest.raises(InputError, match="too few"):
        split_events(np.array([4, 4, 9]), (0.8, 0.1, 0.1), seed=1)


def test_purity_equals_efficiency_at_the_balanced_threshold():
    rng = np.random.default_rng(0)
    labels = rng.random(5000) < 0.3
    scores = (labels + 2 * rng.random(5000)) / 3
    figures = edge_figures(labels, scores, balanced_threshold(labels, scores))
    assert figures["purity"] == pytest.approx(figures["efficiency"], abs=1e-3)
    assert figures["purity"] > 0.5


def test_the_thesis_checkpoint_gives_its_known_scores(shared, panda_data, tmp_path):
    checkpoint = f"network.checkpoint={panda_data / 'thesis_checkpoint_hidden6.pt'}"
    cli(
        "train",
        CONFIGS / "thesis-checkpoint.yaml",
        "--out",
        tmp_path,
        "--set",
        checkpoint,
        "--set",
        "simulation.events=30",
    )
    cli("predict", "--model", tmp_path, panda_data / "evtcomplete_digi.root", "-o", tmp_path / "edges.csv")
    scored = score_fts(shared, "edges", tmp_path / "edges.csv")["0"]
    assert (scored["edges"], scored["missing"], round(scored["auc"], 4)) == (11497, 0, 0.9787)
    scores = {tuple(row[:4]): row[4] for row in np.loadtxt(tmp_path / "edges.csv", delimiter=",", skiprows=1)}
    found = [scores[0, 0, a, b] for a, b in ((0, 1), (1, 6), (1, 91))]
    assert found == pytest.approx([0.984738, 0.954257, 0.001075], abs=2e-6)


def test_a_checkpoint_of_another_network_is_refused_by_name(tmp_path):
    torch.save({"GRU.weight": torch.zeros(1)}, tmp_path / "other.pt")
    with pytest.raises(InputError, match=r"`GRU\.weight` is not supported"):
        load_checkpoint(tmp_path / "other.pt", (2, 2), {})
    torch.save(torch.nn.Linear(1, 1), tmp_path / "pickled.pt")
    with pytest.raises(InputError, match="not a plain PyTorch state dict"):
        load_checkpoint(tmp_path / "pickled.pt", (2, 2), {})
