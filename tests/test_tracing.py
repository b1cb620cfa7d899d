"""What users write, against what the tracer makes of it."""

import inspect
import json

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from architectures import (
    EdgeConvNet,
    InteractionNet,
    MeanNet,
    in_our_order,
    scored,
    scores,
    toy_graphs,
    trained,
)
from support import ROOT, cli
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.utils import add_self_loops, degree, scatter, softmax

from trackfpga import InputError, Scaling, from_torch, load_model, predict, quantize_network, read_hits
from trackfpga.config import Quantization
from trackfpga.core import plugins
from trackfpga.detectors.graph_files.pyg import graphs_of_pyg
from trackfpga.methods.interaction import precision
from trackfpga.methods.interaction.tracing import checking

GRAPHS = toy_graphs(6)


class Around(nn.Module):
    """`step(x, m, s, r, part)` makes three features for each node, from three for each node and each edge."""

    def __init__(self, step, part=None):
        super().__init__()
        torch.manual_seed(0)
        self.step = step
        self.part = part and part()
        self.message = nn.Linear(5, 3)
        self.head = nn.Linear(6, 1)
        for name, values in self.state_dict().items():
            values.copy_(torch.rand(values.shape) + 0.5 if "var" in name else torch.randn(values.shape) / 2)

    def forward(self, x, edge_index, edge_attr):
        s, r = edge_index
        h = self.step(x, self.message(torch.cat([x[s], edge_attr], 1)), s, r, self.part)
        return self.head(torch.cat([h[s], h[r]], 1))


def wide(index):
    return index[:, None].expand(-1, 3)


def by_hand_mean(x, m, s, r, _):
    count = torch.zeros(len(x)).index_add_(0, r, torch.ones(len(r)))
    return torch.zeros(len(x), 3).index_add_(0, r, m) / count.clamp(min=1).unsqueeze(1)


def max_from(start, mended):
    return lambda x, m, s, r, _: mended(torch.full_like(x, start).scatter_reduce(0, wide(r), m, "amax"))


def two_heads(x, m, s, r, _):
    heads = F.layer_norm(torch.stack([x, x.tanh()], 1) @ torch.ones(3, 3).tril(), [3])
    return scatter(heads[s], r, 0, len(x), "mean").sum(1)


def in_place(x, m, s, r, _):
    h = x.clone()
    view = h[:, 1:]
    view *= 0.5
    h[:, 0] = scatter(m, r, 0, len(x))[:, 2]
    h += x
    h -= 1
    return F.leaky_relu(h, 0.2, inplace=True).tanh_()


def halves(x, m, s, r, _):
    gate, value = torch.cat([m, x[r] * m], 1).chunk(2, dim=1)
    return x.new_zeros(x.shape).index_put_((s,), gate.sigmoid() * value, accumulate=True)


def on_edges(x, m, s, r, part):
    return part(x, torch.stack([s, r]))


IDIOMS = {
    "index_add onto features": lambda x, m, s, r, _: x.index_add(0, s, m, alpha=0.5),
    "scatter_add_": lambda x, m, s, r, _: x.new_zeros(len(x), 3).scatter_add_(
        0, r.unsqueeze(1).repeat(1, 3), m
    ),
    "amax": lambda x, m, s, r, _: torch.zeros_like(x).scatter_reduce(
        0, wide(s), m, "amax", include_self=False
    ),
    "amax with zeros": lambda x, m, s, r, _: torch.zeros_like(x).scatter_reduce_(0, wide(r), m, "amax"),
    "mean": lambda x, m, s, r, _: torch.zeros_like(x).scatter_reduce(
        0, wide(r), m, "mean", include_self=False
    ),
    "min": lambda x, m, s, r, _: scatter(m, r, 0, len(x), "min"),
    "no dim_size": lambda x, m, s, r, _: scatter(x[s], r, reduce="max"),
    "over degree": lambda x, m, s, r, _: (
        scatter(m, s, 0, len(x)) / degree(s, len(x)).clamp(min=1).view(-1, 1)
    ),
    "degree as a feature": lambda x, m, s, r, _: torch.cat([x[:, :2], degree(r, len(x))[:, None]], 1),
    "mean by hand": by_hand_mean,
    "max from infinity": max_from(-torch.inf, lambda most: torch.where(most.isfinite(), most, 0)),
    "max from far below": max_from(-1e9, lambda most: most.masked_fill(most == -1e9, 0)),
    "max into a ReLU": max_from(-torch.inf, torch.relu),
    "nodes with no edge masked": lambda x, m, s, r, _: x * (degree(r, len(x)) > 0)[:, None],
    "two heads": two_heads,
    "both ends at once": lambda x, m, s, r, _: scatter(
        F.layer_norm(x[torch.stack([s, r])], [3]).sum(0), r, 0, len(x)
    ),
    "einsum": lambda x, m, s, r, _: scatter(torch.einsum("ef,ef->e", x[s], m)[:, None] * m / 9, r, 0, len(x)),
    "in place": in_place,
    "chunk and index_put_": halves,
    "both ways at once": lambda x, m, s, r, _: scatter(
        torch.cat([m, -m]).tanh(), torch.cat([r, s]), 0, len(x)
    ),
    "gather": lambda x, m, s, r, _: scatter(torch.gather(x, 0, wide(s)) - x[r, :], r, 0, len(x)),
    "dot product": lambda x, m, s, r, _: scatter(
        (x[s] * m).sum(-1, keepdim=True).sigmoid() * m, r, 0, len(x)
    ),
    "stack": lambda x, m, s, r, _: torch.stack([x, x.relu(), torch.zeros_like(x)]).mean(0),
    "columns": lambda x, m, s, r, _: torch.stack([x[:, 2], 1 - x[:, 0], x[..., 1] ** 2], 1)[:, [2, 0, 1]],
    "transposed": lambda x, m, s, r, _: (torch.tensor([[1.0, 2, 3]] * 3).tril() @ F.silu(x.t())).T,
    "functions": lambda x, m, s, r, _: F.layer_norm(
        F.dropout(x.double(), 0.5, False).float().clamp(min=0) / 3, [3]
    ),
}
PARTS = {
    "SAGEConv": lambda: pyg.SAGEConv(3, 3),
    "GraphConv": lambda: pyg.GraphConv(3, 3, aggr="max", flow="target_to_source"),
    "GINConv": lambda: pyg.GINConv(pyg.MLP([3, 4, 3], norm="batch_norm", act="tanh"), train_eps=True),
    "ResGatedGraphConv": lambda: pyg.ResGatedGraphConv(3, 3),
    "GatedGraphConv": lambda: pyg.GatedGraphConv(3, 2),
    "several aggregations": lambda: pyg.SAGEConv(-1, 3, aggr=["sum", "max"]),
}


def assert_same_scores(module, graphs=GRAPHS):
    model = from_torch(module, graphs, bits=16)
    unseen = toy_graphs(3, seed=5)
    module.eval()
    theirs = in_our_order(lambda one: module(one.x, one.edge_index, one.edge_attr).ravel().sigmoid(), unseen)
    np.testing.assert_allclose(scored(model, unseen, "torch"), theirs, atol=1e-5)
    assert theirs.std() > 1e-3
    return model


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_keeps_its_scores(name):
    assert_same_scores(Around(IDIOMS[name]))


@pytest.mark.parametrize("name", PARTS)
def test_a_layer_of_pyg_keeps_its_scores(name):
    module = Around(lambda x, m, s, r, _: x)
    module.step, module.part = on_edges, PARTS[name]()
    assert_same_scores(module)


def test_batch_norm_relu_and_a_difference_cost_no_operation_and_the_module_is_left_as_it_was():
    module = trained(EdgeConvNet, GRAPHS, steps=3).train()
    before = {key: value.clone() for key, value in module.state_dict().items()}
    kinds = [own.kind for own in from_torch(module, GRAPHS).segments[0].network.shape.operations]
    assert kinds[:3] == ["dense", "dense", "max"] and "subtract" not in kinds
    assert module.training and all(torch.equal(before[key], own) for key, own in module.state_dict().items())


@pytest.mark.parametrize(
    ("step", "part", "message"),
    [
        (lambda x, m, s, r, _: F.elu(x), None, "`elu` is not supported"),
        (lambda x, m, s, r, part: part(x), lambda: nn.Sequential(nn.GELU()), r"`gelu` in `part.0` \(GELU\)"),
        (lambda x, m, s, r, _: x - x.mean(0), None, "runs over all nodes"),
        (lambda x, m, s, r, _: x / (1 + x * x), None, "divides by a feature"),
        (lambda x, m, s, r, _: x if x[0, 0].item() else -x, None, "may depend on the data"),
        (lambda x, m, s, r, _: x / (1 + degree(r, len(x)))[:, None], None, "no mean at one end"),
        (lambda x, m, s, r, _: x * (x > 0), None, "`gt` is not"),
        (lambda x, m, s, r, _: F.dropout(x), None, "such as random ones"),
        (lambda x, m, s, r, _: x + x.flip(0), None, "picked other than by"),
        (lambda x, m, s, r, _: scatter(m, r, 0, len(x), "mul"), None, "no sum, mean or max"),
        (lambda x, m, s, r, _: scatter(softmax(m, r) * m, r, 0, len(x)), None, "`exp` is not"),
        (lambda x, m, s, r, _: scatter(m[s != r], r[s != r], 0, len(x)), None, "neither row of edge_index"),
        (
            lambda x, m, s, r, _: x[add_self_loops(torch.stack([s, r]))[0][0]].relu(),
            None,
            "neither the nodes",
        ),
        (
            lambda x, m, s, r, part: part(x),
            lambda: nn.BatchNorm1d(3, track_running_stats=False),
            "each batch",
        ),
    ],
)
def test_anything_else_is_refused_by_name_with_its_line(step, part, message):
    with pytest.raises(InputError, match=message) as refusal:
        from_torch(Around(step, part), GRAPHS)
    assert str(refusal.value).startswith(f"{__file__}, line {inspect.getsourcelines(step)[1]}: ")


def test_a_probability_that_ends_in_no_sigmoid_gets_a_warning(monkeypatch):
    class Complement(Around):
        def forward(self, *graph):
            return 1 - super().forward(*graph).sigmoid()

    monkeypatch.setattr(checking.log, "warning", (warnings := []).append)
    from_torch(Complement(by_hand_mean), GRAPHS)
    assert "taken as logits" in warnings[0]


def test_what_the_trace_cannot_see_fails_the_check():
    with pytest.raises(InputError, match="gives other scores than its trace"):
        from_torch(Around(lambda x, m, s, r, _: x * len(s) / 30), GRAPHS)


@pytest.mark.parametrize(
    ("module", "graphs", "message"),
    [
        (nn.Linear(3, 1), GRAPHS, "It must run on"),
        (pyg.SAGEConv(3, 1), GRAPHS, "one logit or probability for each edge"),
        (MeanNet, GRAPHS, "is no torch module"),
        (torch.jit.script(nn.ReLU()), GRAPHS, "is TorchScript"),
        (MeanNet(), [], "There are no graphs"),
        (MeanNet(), ["g.npz"], "Graph 0: it lacks x, edge_index"),
    ],
)
def test_bad_arguments_are_refused(module, graphs, message):
    with pytest.raises(InputError, match=message):
        from_torch(module, graphs)


def test_wrappers_and_loaders_make_no_difference():
    module = Around(by_hand_mean)
    plain = from_torch(module, GRAPHS).segments[0].integers
    assert from_torch(nn.DataParallel(module), DataLoader(GRAPHS, batch_size=4)).segments[0].integers == plain
    edgeless = Data(x=GRAPHS[0].x, edge_index=torch.tensor([[], []]), edge_attr=torch.tensor([]))
    assert from_torch(module, iter([edgeless, *GRAPHS])).segments[0].integers == plain


def test_a_module_in_float64_is_traced_as_it_is():
    torch.set_default_dtype(torch.float64)
    try:
        module = trained(InteractionNet, graphs := toy_graphs(6), steps=1)  # it keeps its last messages
        model = from_torch(module, graphs)
    finally:
        torch.set_default_dtype(torch.float32)
    theirs = in_our_order(lambda graph: scores(module, graph), graphs)
    np.testing.assert_allclose(scored(model, graphs, "torch"), theirs, atol=1e-5)


def test_a_module_in_half_precision_is_left_so():
    from_torch(module := Around(by_hand_mean).half(), GRAPHS)
    assert module.head.weight.dtype == torch.float16


def test_the_units_of_the_features_cost_no_bits():
    class Differences(nn.Linear):
        def forward(self, x, edge_index, edge_attr):
            s, r = edge_index
            return super().forward(torch.cat([x[r] - x[s], edge_attr], 1)).relu().sum(1)

    torch.manual_seed(0)
    errors = []
    module = Differences(3, 8)
    for units in (torch.ones(3), torch.tensor([1e-3, 1, 1e3])):
        module.weight.data /= units
        graphs = [Data(one.x * units, one.edge_index, one.edge_attr[:, :0]) for one in GRAPHS]
        model = from_torch(module, graphs, bits=10)
        errors.append(np.abs(scored(model, graphs, "fixed") - scored(model, graphs, "torch")).mean())
    assert errors[1] < 2 * errors[0] < 0.01


def npz_files(folder, graphs, factor=1):
    folder.mkdir()
    for number, graph in enumerate(graphs):
        np.savez(folder / f"{number}.npz", x=factor * graph.x, edge_index=graph.edge_index, y=graph.y)
    return folder


def test_a_saved_model_reads_graphs_without_edge_features_and_says_what_precision_costs(tmp_path):
    module = trained(EdgeConvNet, GRAPHS, steps=10)
    bare = [Data(x=own.x, edge_index=own.edge_index, y=own.y) for own in GRAPHS]
    from_torch(module, bare).save(model := str(tmp_path / "model"))
    usual, far = npz_files(tmp_path / "usual", GRAPHS), npz_files(tmp_path / "far", GRAPHS, 30)
    command = "predict", "--model", model, "-o", tmp_path / "edges.csv"
    assert not cli(*command, "--backend", "fixed", usual).stderr and not cli(*command, far).stderr
    cli(*command, usual)
    theirs = in_our_order(lambda graph: scores(module, graph), GRAPHS)
    np.testing.assert_allclose(np.sort(pd.read_csv(tmp_path / "edges.csv").score), np.sort(theirs), atol=1e-5)

    nodes = json.loads(cli("info", model).stdout)["segments"]["0"]["tensors"]["nodes"]
    assert nodes["highest_seen"] == pytest.approx(1) and nodes["lowest"] == -2
    x = torch.cat([graph.x for graph in GRAPHS])
    beyond = (30 * x.abs() > 2 * x.abs().amax(0)).sum()
    warning = f"{beyond} of {x.numel()} input features saturate"
    assert warning in cli(*command, "--backend", "fixed", far).stderr
    assert warning in cli("evaluate", "--model", model, far, "--out", tmp_path / "evaluated").stderr


def test_too_few_bits_get_a_warning(monkeypatch):
    monkeypatch.setattr(precision.log, "warning", (warnings := []).append)
    module = trained(InteractionNet, GRAPHS, steps=40)
    from_torch(module, GRAPHS)
    assert not warnings
    module.output[-1].weight.data /= 1000
    module.output[-1].bias.data.fill_(3)
    from_torch(module, GRAPHS, bits=5)
    edges = sum(len(graph.y) for graph in GRAPHS)
    assert f"constant: {edges} of {edges} edges" in warnings[0] and "of AUC on" in warnings[1]


@pytest.mark.parametrize("name", ["amax", "in place"])
def test_a_tolerance_is_kept_whatever_the_operations(name):
    network = from_torch(Around(IDIOMS[name]), GRAPHS).segments[0].network
    graphs, scaling = graphs_of_pyg(GRAPHS), Scaling.identity(3, 2)
    fixed = quantize_network(network, scaling, graphs, Quantization(tolerance=0.002))
    assert 0 < np.abs(fixed.to_scores(fixed.logits(graphs)) - network.scores(graphs, scaling)).mean() <= 0.002


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.setenv(plugins.PLUGINS, "")
    monkeypatch.setattr(plugins, "_NETWORKS", {})
    (tmp_path / "mine.py").write_text((ROOT / "scripts/architectures.py").read_text())
    return tmp_path / "mine.py"


def test_a_class_is_trained_from_a_config_on_a_pyg_dataset_and_its_model_stands_alone(plugin, tmp_path):
    (tmp_path / "processed").mkdir()
    InMemoryDataset.save(toy_graphs(40), tmp_path / "processed/data.pt")
    torch.save("None", tmp_path / "processed/pre_filter.pt")
    settings = {
        "detector": "graph-files",
        "method": "edges",
        "data": {"train": str(tmp_path / "processed")},
        "network": {"module": "MeanNet", "width": 4},
        "training": {"epochs": 12, "batch_size": 4},
        "quantization": {"bits": 10, "aware": {"epochs": 1}},
    }
    (config := tmp_path / "own.yaml").write_text(json.dumps(settings))
    command = "evaluate", config, "--out", tmp_path / "run"
    assert "--plugin FILE.py" in cli(*command, status=2).stderr
    cli("--plugin", plugin, *command)
    metrics = json.loads((tmp_path / "run/evaluate/metrics.json").read_text())
    assert metrics["fixed"]["edges"]["auc"] > 0.85 and abs(metrics["quantization"]["auc_loss"]) < 0.02
    log = cli("--plugin", plugin, *command, "--set", "network.arguments.width=x", status=2).stderr
    assert "mine.py, line" in log and "`network.width` does not reach MeanNet" in log
    scan = "--set", "scan.keys={network.arguments.width: [2, 3]}", "--set", "training.epochs=1"
    cli("--plugin", plugin, "scan", *command[1:], *scan)
    narrow, wide = json.loads((tmp_path / "run/scan/scan.json").read_text())["points"]
    assert narrow["lut"] < wide["lut"]
    plugins._NETWORKS.clear()
    assert len(predict(load_model(tmp_path / "run"), read_hits(tmp_path / "processed"), "fixed")) > 1000


def test_a_state_dict_loads_into_its_class_whatever_its_prefix(plugin, tmp_path):
    module = trained(EdgeConvNet, GRAPHS, steps=3)
    state = {f"module._orig_mod.{key}": value for key, value in module.state_dict().items()}
    torch.save(state, tmp_path / "wrapped.pt")
    torch.save(GRAPHS, tmp_path / "graphs.pt")
    keys = {
        "network.module": "EdgeConvNet",
        "network.width": 8,
        "network.checkpoint": tmp_path / "wrapped.pt",
    }
    keys["data.train"] = tmp_path / "graphs.pt"
    options = [part for key, value in keys.items() for part in ("--set", f"{key}={value}")]
    command = (
        "--plugin",
        plugin,
        "train",
        ROOT / "configs/own-network.yaml",
        "--out",
        tmp_path / "run",
        *options,
    )
    cli(*command)
    theirs = in_our_order(lambda graph: scores(module, graph), GRAPHS)
    np.testing.assert_allclose(scored(load_model(tmp_path / "run"), GRAPHS, "torch"), theirs, atol=1e-5)
    assert "where (3, 6) is needed" in cli(*command, "--set", "network.width=3", status=2).stderr
