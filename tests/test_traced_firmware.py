"""Traced modules on every back end."""

import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from architectures import SIX, in_our_order, scored, scores, toy_graphs, trained
from sklearn.metrics import roc_auc_score
from support import cli
from torch import nn
from torch_geometric.utils import scatter

from trackfpga import estimate, from_torch, verify, write_project
from trackfpga.config import Aware
from trackfpga.detectors.graph_files.pyg import graphs_of_pyg
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.rtl.simulation import build
from trackfpga.nn.aware import trainable

CALIBRATION, UNSEEN = toy_graphs(30), toy_graphs(100, seed=1)
SMALL_CORE = {"hardware.max_nodes": 24, "hardware.max_edges": 70, "hardware.test_graphs": 12}


@pytest.mark.parametrize("kind", SIX, ids=lambda kind: kind.__name__)
def test_an_architecture_keeps_its_auc_in_fixed_point(kind):
    """`scripts/measure_architectures.py` takes them through hls and rtl too."""
    module = trained(kind, CALIBRATION, width=4)
    model = from_torch(module, CALIBRATION)
    theirs = in_our_order(lambda graph: scores(module, graph), UNSEEN)
    np.testing.assert_allclose(scored(model, UNSEEN, "torch"), theirs, atol=1e-4)
    labels = graphs_of_pyg(UNSEEN).labels
    auc = roc_auc_score(labels, theirs)
    assert auc > 0.75 and auc - roc_auc_score(labels, scored(model, UNSEEN, "fixed")) < 0.003


class Random(nn.Module):
    """Each step makes a tensor from earlier ones. The last layer reads all that no step has read."""

    def __init__(self, kinds, seed, edge_features):
        super().__init__()
        torch.manual_seed(seed)
        self.kinds = kinds
        self.seed = seed
        self.layers = nn.ModuleList()
        self.edge_features = edge_features

    def layer(self, make):
        """Layers are made on the first call."""
        self.used += 1
        if len(self.layers) < self.used:
            self.layers.append(make().eval())
            for name, values in self.layers[-1].state_dict().items():
                values.copy_(torch.rand(values.shape) + 0.5 if "var" in name else torch.randn(values.shape))
        return self.layers[self.used - 1]

    def forward(self, x, edge_index, edge_attr):
        rng = np.random.default_rng(self.seed)
        self.used = 0
        tensors = [("nodes", x), *[("edges", edge_attr)] * self.edge_features]
        unread = set(range(len(tensors)))

        def on(rows, place):
            unread.discard(place)
            own, values = tensors[place]
            return values if own == rows else values[edge_index[rng.integers(2)]]

        def operand(rows, width):
            """Mostly the latest, so that the module is deep."""
            places = [place for place, (own, _) in enumerate(tensors) if rows == "edges" or own == rows]
            values = torch.cat([on(rows, places[-1]), on(rows, rng.choice(places))], 1)
            first = rng.integers(max(values.shape[1] - width, 0) // 2 + 1)
            return values[:, first : first + width].expand(-1, width)

        for kind in self.kinds:
            rows = "edges" if kind in ("sum", "mean", "max") or rng.random() < 0.5 else "nodes"
            a = operand(rows, 2)
            if kind in ("sum", "mean", "max"):
                rows, a = "nodes", scatter(a, edge_index[rng.integers(2)], 0, len(x), kind)
            elif kind in ("add", "sub", "mul"):
                a = getattr(torch, kind)(a, operand(rows, 1 + (rng.random() < 0.7)))
            elif kind == "LayerNorm":
                a = self.layer(lambda: nn.LayerNorm(3))(torch.cat([a, operand(rows, 1) / 2], 1))
            elif kind in ("Linear", "BatchNorm1d"):
                a = self.layer(lambda kind=kind: getattr(nn, kind)(*[2] * (1 + (kind == "Linear"))))(a)
            else:
                a = getattr(F, kind)(a)
            unread.add(len(tensors))
            tensors.append((rows, a))
        last = torch.cat([on("edges", place) for place in sorted(unread)], 1)
        return self.layer(lambda: nn.Linear(last.shape[1], 1))(last) / 4


KINDS = [
    *("Linear", "BatchNorm1d", "LayerNorm", "relu", "leaky_relu", "tanh", "sigmoid", "silu"),
    *("add", "sub", "mul", "sum", "mean", "max"),
]


def random_model(seed):
    rng = np.random.default_rng(seed)
    module = Random(rng.permutation(KINDS).tolist(), seed, edge_features=seed % 3 > 0)
    graphs = toy_graphs(12, seed)
    for graph in graphs if not module.edge_features else ():
        del graph.edge_attr
    theirs = in_our_order(lambda one: module(one.x, one.edge_index, one.edge_attr).ravel().sigmoid(), graphs)
    return module, graphs, theirs


@pytest.mark.parametrize("seed", range(20))
def test_a_random_module_keeps_its_scores_in_floating_and_in_fixed_point(seed):
    module, graphs, theirs = random_model(seed)
    model = from_torch(module, graphs, bits=16)
    for backend in ("torch", "onnx"):
        np.testing.assert_allclose(scored(model, graphs, backend), theirs, atol=2e-4)
    assert np.abs(scored(model, graphs, "fixed") - theirs).mean() < 0.02 * theirs.std() + 1e-5
    segment, joined = model.segments[0], graphs_of_pyg(graphs)
    aware = trainable(segment.integers, Aware())
    assert np.array_equal(aware.scores(joined, segment.scaling), scored(model, graphs, "fixed"))


@pytest.mark.parametrize(("seed", "lanes", "style"), [(0, 1, "dataflow"), (1, 3, "stream")])
def test_a_random_modules_firmware_is_exact_and_the_cost_model_knows_its_cycles(
    seed, lanes, style, tmp_path, opencl
):
    module, graphs, theirs = random_model(seed)
    settings = SMALL_CORE | {"hardware.lanes": lanes, "hardware.hls.style": style}
    model = from_torch(module, graphs, bits=7).with_settings(settings)
    np.testing.assert_allclose(scored(model, graphs, "opencl"), theirs, atol=2e-4)
    assert len(np.unique(scored(model, graphs, "fixed"))) > 10
    for backend in ("rtl", "onnx", "hls"):
        write_project(model, backend, tmp_path / backend)
        assert verify(tmp_path / backend)["compared"] > 1000
    core = cores_of(model)[0]
    timed = core.timing(build(tmp_path / "rtl", core.field_map, "cxxrtl"), tmp_path / "rtl/bench/segment0")
    assert all(timed[key] == estimate(model)[key] for key in ("latency_cycles", "interval_cycles"))


def test_a_maximum_that_keeps_the_least_is_caught(tmp_path):
    model = from_torch(Random(["max"], 0, edge_features=False), CALIBRATION, bits=5)
    write_project(model.with_settings(SMALL_CORE), "rtl", tmp_path)
    blocks = tmp_path / "src/segment0_blocks.v"
    blocks.write_text(re.sub(r"(\$signed\([^)]*\)) > ", r"\1 < ", blocks.read_text()))
    assert "gives the logit" in cli("verify", tmp_path, status=1).stderr
