"""Interaction networks of other shapes than the thesis's, on every back end."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support import cli, simulated

from trackfpga import (
    InputError,
    Scaling,
    estimate,
    load_model,
    predict,
    quantize_network,
    verify,
    write_project,
)
from trackfpga.config import Network, Quantization
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.rtl.simulation import build
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.opencl import host
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.model import Segment

SLIDES = Network(
    encoder_units=(3, 3), edge_units=(3, 2), node_units=(3,), output_units=(3, 3, 3), final_relu=True
)
WIDE = Network(edge_units=(250, 250, 250, 1), node_units=(200, 200, 3), output_units=(250, 250, 250))
SMALL_CORE = {
    "hardware.max_nodes": 40,
    "hardware.max_edges": 48,
    "hardware.lanes": 3,
    "hardware.test_graphs": 30,
}


@pytest.fixture(scope="module")
def hits():
    return simulated(load_model("trackml-gnn"), 2)


def untrained(shape, hits, quantization=None):
    """Random weights that keep the signal's size, so that every layer matters."""
    model = load_model("trackml-gnn")
    graphs = model.graphs(hits)[0]
    torch.manual_seed(2)
    network, scaling = InteractionNetwork(Wiring.of(2, 5, shape)), Scaling.fitted(graphs)
    for name, weights in network.named_parameters():
        torch.nn.init.kaiming_normal_(weights, a=0.7) if name.endswith("weight") else torch.nn.init.constant_(
            weights, 0.2
        )
    integers = quantization and quantize_network(network, scaling, graphs, quantization)
    return replace(model, segments={0: Segment(network, scaling, 0.5, integers)})


def test_the_network_follows_its_equations_through_encoders_and_rounds(hits):
    net = untrained(SLIDES.model_copy(update={"rounds": 2}), hits).segments[0].network
    v, e, pairs = torch.randn(4, 2), torch.randn(4, 5), [(0, 1), (0, 2), (1, 2), (2, 3)]
    h, m = list(net.node_encoder(v)), list(net.edge_encoder(e))
    for later, edge_block, node_block in (
        (0, net.edge_block, net.node_block),
        (1, net.edge_block2, net.node_block2),
    ):
        new = [edge_block(torch.cat([h[r], h[s], own])) for (s, r), own in zip(pairs, m, strict=True)]
        m = [a + b for a, b in zip(m, new, strict=True)] if later else new
        sums = [
            sum((own for (_, r), own in zip(pairs, m, strict=True) if r == n), torch.zeros(2))
            for n in range(4)
        ]
        h = [later * h[n] + node_block(torch.cat([h[n], sums[n]])) for n in range(4)]
    expected = torch.cat(
        [net.output_block(torch.cat([h[r], h[s], own])) for (s, r), own in zip(pairs, m, strict=True)]
    )
    torch.testing.assert_close(net(v, torch.tensor(pairs).T, e), expected)


@pytest.mark.slow
def test_several_rounds_stay_exact_and_the_cost_model_knows_their_cycles(hits, tmp_path):
    shape = SLIDES.model_copy(update={"rounds": 2, "both_ways": True})
    model = untrained(shape, hits, Quantization(precision="ap_fixed<9,4>")).with_settings(SMALL_CORE)
    assert predict(model, hits, "fixed").score.nunique() > 10
    for backend in ("hls", "rtl"):
        write_project(model, backend, tmp_path / backend, hits)
        assert verify(tmp_path / backend)["compared"] > 400
    core = cores_of(model)[0]
    timed = core.timing(build(tmp_path / "rtl", core.field_map, "cxxrtl"), tmp_path / "rtl/bench/segment0")
    assert all(timed[key] == estimate(model)[key] for key in ("latency_cycles", "interval_cycles"))
    if shape.rounds == 3:  # a fault in a later round is found
        path = tmp_path / "rtl/src/segment0_core.v"
        path.write_text(
            re.sub(r"(to_edge_fifo1_features_at1 \([^;]*\.given\()[^)]*", r"\g<1>0", path.read_text())
        )
        assert "gives the logit" in cli("verify", tmp_path / "rtl", status=1).stderr


def test_the_shipped_core_is_within_its_cycles_by_the_cost_model():
    figures = estimate(load_model("trackml-gnn"))
    assert figures["timed_graph"] == {"nodes": 28, "edges": 37} and figures["part"].startswith("xcku115")
    assert figures["latency_cycles"] <= 80 and figures["interval_cycles"] <= 10


def test_what_a_circuit_cannot_hold_is_refused(hits, tmp_path):
    with pytest.raises(InputError, match="weights, and hls and rtl write out"):
        write_project(untrained(WIDE, hits, Quantization(bits=8)), "rtl", tmp_path, hits)


@pytest.mark.parametrize("shape", [WIDE, SLIDES.model_copy(update={"rounds": 2, "both_ways": True})])
def test_opencl_equals_torch_over_several_transfers_and_slabs(opencl, hits, shape, monkeypatch):
    monkeypatch.setattr(host, "EDGES_A_TRANSFER", 300)
    model = untrained(shape, hits).with_settings({"hardware.opencl.rows_at_once": 100})
    expected = predict(model, hits)
    pd.testing.assert_frame_equal(predict(model, hits, "opencl"), expected, rtol=0, atol=1e-4)
    assert expected.score.std() > 0.005 and len(expected) > 1200
    assert predict(model, hits.head(1), "opencl").empty


def test_opencl_runs_pandas_networks(opencl):
    model = load_model("panda-fts").with_settings(
        {"hardware.opencl": {"tile": [8, 16, 16], "block": [2, 16]}}
    )
    hits = simulated(model, 3)
    pd.testing.assert_frame_equal(predict(model, hits, "opencl"), predict(model, hits), rtol=0, atol=1e-4)


def test_converted_kernels_are_verified_as_source_and_as_binary_and_a_fault_is_found(opencl, hits, tmp_path):
    import pyopencl

    cli(
        "convert",
        "--model",
        "trackml-gnn",
        "--backend",
        "opencl",
        "--out",
        tmp_path,
        "--set",
        "hardware.test_graphs=9",
    )
    kernels = tmp_path / "opencl/segment0/kernels.cl"
    (tmp_path / "kernels.bin").write_bytes(pyopencl.Program(opencl, kernels.read_text()).build().binaries[0])
    model = load_model("trackml-gnn")
    built = model.with_settings({"hardware.opencl.binary": tmp_path / "kernels.bin"})
    np.testing.assert_allclose(predict(built, hits, "opencl").score, predict(model, hits).score, atol=1e-4)
    kernels.write_text(kernels.read_text().replace("sum += source", "sum -= source"))
    assert re.search(r"the edge from hit \d+ to hit \d+ scores", cli("verify", tmp_path, status=1).stderr)


def test_with_no_opencl_platform_the_error_says_how_to_get_one(hits, tmp_path, monkeypatch):
    hits.to_csv(tmp_path / "hits.csv")
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    command = ["predict", "--model", "trackml-gnn", "--backend", "opencl", "hits.csv", "-o", "edges.csv"]
    done = subprocess.run(
        [sys.executable, "-m", "trackfpga", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 3 and "pocl-opencl-icd" in done.stderr and not (tmp_path / "edges.csv").exists()
