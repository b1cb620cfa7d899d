import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from support import ROOT, cli, trained
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import MessagePassing

from trackfpga import InputError, export_checkpoint, load_config, predict, read_hits
from trackfpga.config import Network
from trackfpga.detectors import find_detector
from trackfpga.methods.interaction.importing import load_checkpoint
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.wiring import Wiring

BLOCKS = {"edge_block": "relation", "node_block": "node", "output_block": "readout"}


class Theirs(MessagePassing):
    def __init__(self, activation=nn.ReLU, aggr="sum"):
        super().__init__(aggr=aggr)
        self.relation = nn.Sequential(nn.Linear(8, 5), activation(), nn.Linear(5, 4), nn.ReLU())
        self.node = nn.Sequential(nn.Linear(7, 6, bias=False), nn.ReLU(), nn.Dropout(), nn.Linear(6, 3))
        self.readout = nn.Sequential(nn.Linear(10, 7), nn.ReLU(), nn.Linear(7, 1), nn.Sigmoid())

    def forward(self, x, edge_index, edge_attr):
        sender, receiver = edge_index
        messages = self.relation(torch.cat([x[receiver], x[sender], edge_attr], 1))
        x = self.node(torch.cat([x, self.propagate(edge_index, messages=messages, size=(len(x),) * 2)], 1))
        return self.readout(torch.cat([x[receiver], x[sender], messages], 1))

    def message(self, messages):
        return messages


class OfAGraph(Theirs):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.edge_attr)


class InAnotherOrder(Theirs):
    def forward(self, x, edge_attr, edge_index):
        return super().forward(x, edge_index, edge_attr)


class ReluDeclaredLast(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(7, 6)
        self.second = nn.Linear(6, 3)
        self.relu = nn.ReLU()

    def forward(self, x):
        return self.second(self.relu(self.first(x)))


class WithSuchABlock(Theirs):
    def __init__(self):
        super().__init__()
        self.node = ReluDeclaredLast()


@pytest.fixture
def example():
    torch.manual_seed(0)
    return Data(
        x=3 * torch.randn(9, 3), edge_index=torch.randint(9, (2, 30)), edge_attr=3 * torch.randn(30, 2)
    )


def saved(path, example, **changes):
    arrays = {key: value.numpy() for key, value in example} | {"pid": np.arange(9) % 2} | changes
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return path


def graphs_in(path):
    return find_detector("graph-files").graphs(
        read_hits(path), load_config(ROOT / "configs/own-network.yaml")
    )[0]


@pytest.mark.parametrize("kind", [OfAGraph, InAnotherOrder, WithSuchABlock])
def test_other_forms_of_forward_are_exported(example, tmp_path, kind):
    export_checkpoint(module := kind(), example, tmp_path / "mine.safetensors", BLOCKS)
    ours = load_checkpoint(tmp_path / "mine.safetensors", (3, 2), {})
    assert module.training
    graph = example.x, example.edge_index, example.edge_attr
    torch.testing.assert_close(ours(*graph).sigmoid(), Theirs.forward(module.eval(), *graph).ravel())
    for name, blocks, message in (
        ("mine.pt", BLOCKS, "End it in"),
        ("x.safetensors", {"R1": "a"}, "none of our"),
    ):
        with pytest.raises(InputError, match=message):
            export_checkpoint(module, example, tmp_path / name, blocks)


def test_a_pyg_module_keeps_its_scores_through_a_run(example, tmp_path):
    export_checkpoint(module := Theirs(), example, tmp_path / "mine.safetensors", BLOCKS)
    (tmp_path / "graphs").mkdir()
    for number in range(4):
        saved(tmp_path / f"graphs/{number}.npz", example)
    files = f"data.train={tmp_path / 'graphs'}", f"network.checkpoint={tmp_path / 'mine.safetensors'}"
    model = trained(tmp_path / "run", "own-network", *files)
    expected = module.eval()(example.x, example.edge_index, example.edge_attr).detach().ravel().sort().values
    for backend, tolerance in (("torch", 1e-6), ("fixed", 0.01)):
        scores = predict(model, read_hits(tmp_path / "graphs/0.npz"), backend).score
        np.testing.assert_allclose(np.sort(scores), expected, atol=tolerance)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"activation": nn.GELU}, r"`gelu` in `relation.1` \(GELU\)"),
        ({"aggr": "std"}, r"\(StdAggregation\) is not supported"),
    ],
)
def test_an_unsupported_layer_is_refused_by_name(example, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        export_checkpoint(Theirs(**changes), example, tmp_path / "mine.safetensors", BLOCKS)
    assert not list(tmp_path.iterdir())


def test_a_state_dict_is_refused_by_the_layer_or_shape_that_is_wrong(tmp_path):
    torch.save({"model_state_dict": Theirs(lambda: nn.BatchNorm1d(5)).state_dict()}, tmp_path / "norm.pt")
    with pytest.raises(InputError, match=r"`relation\.1\.weight` is not supported"):
        load_checkpoint(tmp_path / "norm.pt", (3, 2), BLOCKS)
    torch.save(Theirs().state_dict(), tmp_path / "plain.pt")
    with pytest.raises(InputError, match=r"has the shape \(5, 8\), where \(5, 9\) is needed"):
        load_checkpoint(tmp_path / "plain.pt", (3, 3), BLOCKS)


def renamed(names, prefix=""):
    """An interaction network, and its state dict with other names for each block's four layers."""
    network = InteractionNetwork(Wiring.of(3, 2, Network(edge_units=(5, 5, 5, 2), node_units=(6, 6, 6, 3))))
    state = {}
    for key, value in sorted(network.state_dict().items(), reverse=True):
        block, depth, kind = key.split(".")
        state[f"{prefix}{block}.{names[int(depth) // 2]}.{kind}"] = value
    return network, state


@pytest.mark.parametrize(
    ("names", "prefix"),
    [
        (["input", "layer_two", "layer_three", "output"], ""),
        (["fc8", "fc9", "fc10", "fc11"], "module."),
        ("0123", "_orig_mod."),
        ("0123", "model.net."),
    ],
)
def test_a_bare_state_dict_is_taken_where_its_order_is_certain(tmp_path, names, prefix):
    network, state = renamed(names, prefix)
    save_file(state, tmp_path / "weights.safetensors")
    ours = load_checkpoint(tmp_path / "weights.safetensors", (3, 2), {})
    assert all(map(torch.equal, ours.parameters(), network.parameters()))


def test_a_bare_state_dict_whose_order_is_open_is_refused(tmp_path):
    torch.save(renamed(["input", "left", "right", "output"])[1], tmp_path / "weights.pt")
    with pytest.raises(InputError, match=r"`edge_block` one order. Name the network's class"):
        load_checkpoint(tmp_path / "weights.pt", (3, 2), {})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_index": np.zeros((2, 30))}, "need integers"),
        ({"edge_index": np.full((2, 30), 9)}, "names a node that is not there"),
        ({"x": np.full((9, 3), np.nan)}, "x is not finite"),
        ({"x": None}, "it lacks x"),
        ({"y": np.ones(30)}, "do not share a pid"),
        ({"pid": np.full(9, 2.0**59)}, "have lost digits"),
        ({"edge_index": np.ones((2, 2), int), "edge_attr": np.eye(2)}, "is square"),
        ({"pid": np.array([{}])}, "no npz file of plain arrays"),
    ],
)
def test_a_bad_graph_file_is_refused(example, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_hits(saved(tmp_path / "bad.npz", example, **changes))


@pytest.mark.parametrize("layout", [np.asarray, np.transpose])
def test_square_edge_features_follow_the_other_graphs(example, tmp_path, layout):
    saved(tmp_path / "usual.npz", example, edge_attr=layout(example.edge_attr.numpy()))
    square = {"edge_index": np.array([[0, 1], [1, 2]]), "edge_attr": layout([[1.0, 2.0], [3.0, 4.0]])}
    assert sorted(graphs_in(saved(tmp_path / "square.npz", example, **square)).edges.tolist()) == [
        [1, 2],
        [3, 4],
    ]


@pytest.mark.parametrize("pid", [None, np.zeros(9, int)])
def test_the_labels_of_a_file_stay_on_their_edges(example, tmp_path, pid):
    labels = example.edge_attr[:, :1].numpy() > 0
    graphs = graphs_in(path := saved(tmp_path / "graph.npz", example, pid=pid, y=labels))
    assert graphs.edges.shape == (30, 2) and graphs.labels.tolist() == (graphs.edges[:, 0] > 0).tolist()
    assert "the nodes alone" in cli("ingest", path, "-o", tmp_path / "hits.csv").stderr


@pytest.mark.parametrize(
    ("folder", "counts"), [("graphs_2GeV", (11895, 23489, 9113)), ("elabd", (847, 1223, 631))]
)
def test_both_formats_give_their_known_counts_and_edges_keep_their_features(shared, folder, counts):
    graphs = graphs_in(shared / "data/trackml" / folder)
    assert (len(graphs.nodes), len(graphs.edges), graphs.labels.sum()) == counts
    sender, receiver = graphs.nodes[graphs.edge_index]
    np.testing.assert_allclose(graphs.edges[:, [0, 2]], (receiver - sender)[:, [0, 2]], atol=1e-6)


@pytest.mark.slow
def test_elabds_weights_give_their_auc_and_firmware_that_agrees_in_every_bit(shared, tmp_path):
    folder = shared / "data/trackml/elabd"
    keys = {"data.train": folder, "data.evaluate": folder, "hardware.lanes": 1}
    keys["network.checkpoint"] = folder / "weights_IN_add_source_to_target_8.npz"
    options = [part for key, value in keys.items() for part in ("--set", f"{key}={value}")]
    cli("evaluate", ROOT / "configs/own-network.yaml", "--out", tmp_path, *options)
    metrics = json.loads((tmp_path / "evaluate/metrics.json").read_text())
    assert (
        round(metrics["torch"]["edges"]["auc"], 4) == 0.9970
        and abs(metrics["quantization"]["auc_loss"]) < 3e-4
    )
    for backend in ("fixed", "hls", "rtl"):
        cli("predict", "--model", tmp_path, "--backend", backend, folder, "-o", tmp_path / f"{backend}.csv")
    assert len({(tmp_path / f"{name}.csv").read_bytes() for name in ("fixed", "hls", "rtl")}) == 1
    assert len(pd.read_csv(tmp_path / "rtl.csv")) == 1223
