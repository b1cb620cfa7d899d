"""A retrained model drops into the place of an earlier one."""

import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support import SMALL, cli, make

from trackfpga import InputError, Run, RunFolder, load_config, load_model, quantize_network, write_project
from trackfpga.config import Frozen, Quantization
from trackfpga.core.graphs import Scaling
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.freezing import frozen_network, frozen_of, frozen_yaml
from trackfpga.methods.interaction.program import Operation, Part, Program

FORMATS = dict.fromkeys(("nodes", "edges", "logit"), "ap_fixed<32,10,AP_RND,AP_SAT>")


def retrained(folder, frozen, *settings):
    """Return the small model, trained on other events, with any keys of `frozen` in its config."""
    (folder / "frozen.yaml").write_text(frozen)
    (folder / "again.yaml").write_text(f"extends: frozen.yaml\n{SMALL}")
    with RunFolder(folder / "run") as run:
        return load_model(Run(load_config(folder / "again.yaml", ["seed=2", *settings]), run).model)


def outside(model, folder):
    write_project(model, "rtl", folder)
    ports = re.findall(r"^  (?:in|out)put .*", (folder / "src/segment1_core.v").read_text(), re.MULTILINE)
    write_project(model.with_settings({"hardware.hls.style": "stream"}), "hls", folder / "hls")
    names = "fields.json", "hls/fields.json", "hls/segment1/firmware/segment1.h"
    return sorted(ports), *((folder / name).read_text() for name in names)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Where the second seed is trained, once."""
    return tmp_path_factory.mktemp("again")


def test_two_seeds_give_the_same_ports_and_field_map_only_if_frozen(small_model, hits, tmp_path, runs):
    first = outside(small_model, tmp_path / "first")
    frozen = retrained(runs, (tmp_path / "first/frozen.yaml").read_text())
    assert outside(frozen, tmp_path / "second") == first and len(first[0]) > 15
    for name in ("src/segment1_lanes.v", "values.json"):
        assert (tmp_path / "first" / name).read_text() != (tmp_path / "second" / name).read_text()
    segment, graphs = frozen.segments[1], frozen.graphs(hits)[1]
    scores = segment.integers.to_scores(segment.integers.logits(graphs))
    assert np.abs(scores - segment.scores(graphs)).mean() < 0.04
    free = retrained(runs, "name: free")
    assert free.segments[1].scores(graphs).tolist() == segment.scores(graphs).tolist()
    assert frozen_yaml(free) != frozen_yaml(small_model) == frozen_yaml(frozen)


def test_a_core_that_loads_its_weights_runs_a_retrained_model(small_model, hits, tmp_path, runs, program):
    program("iverilog")
    loading = {"hardware.interface": {"registers": True, "weights": "ap_fixed<18,8>"}, "hardware.dsp": True}
    segment, graphs = small_model.segments[1], small_model.graphs(hits)[1]
    generous = quantize_network(segment.network, segment.scaling, graphs, Quantization(tolerance=0.002))
    first = replace(small_model, segments={1: replace(segment, integers=generous)}).with_settings(loading)
    write_project(first, "rtl", tmp_path / "first", hits.head(100))
    second = retrained(runs, frozen_yaml(first))
    segment = second.segments[1]
    scores = segment.integers.to_scores(segment.integers.logits(graphs))
    assert np.abs(scores - segment.scores(graphs)).mean() < 0.04
    write_project(second, "rtl", folder := tmp_path / "second", hits.head(100))
    shutil.copytree(tmp_path / "first/src", folder / "src", dirs_exist_ok=True)
    assert "FAILED: word" in make(folder, "test", fails=True)  # it starts with the first model's weights
    assert f"model_id {segment.integers.checksum}" in make(folder, "cocotb", f"PYTHON={sys.executable}")


@pytest.mark.parametrize("settings", [{"bits": 10}, {"precision": "ap_fixed<18,8>"}], ids=str)
def test_every_way_to_quantize_keeps_what_is_frozen(small_model, hits, settings):
    segment, graphs = small_model.segments[1], small_model.graphs(hits)[1]
    frozen = frozen_of(segment.integers, 1)
    fixed = quantize_network(segment.network, segment.scaling, graphs, Quantization(**settings), frozen)
    assert frozen_of(fixed, 1) == frozen
    assert np.abs(fixed.to_scores(fixed.logits(graphs)) - segment.scores(graphs)).mean() < 0.04


def test_a_network_that_multiplies_its_inputs_is_the_same_function_on_another_scale(small_model, hits):
    senders, edges = (Part("nodes", 0, 2, "sender"),), (Part("edges", 0, 2),)
    operations = (
        Operation(name="product", kind="multiply", rows="edges", width=2, operands=(senders, edges)),
        Operation(
            name="out", kind="dense", rows="edges", width=1, operands=((Part("product", 0, 2), *senders),)
        ),
    )
    program = Program(node_features=2, edge_features=2, operations=operations)
    graphs = small_model.graphs(hits)[1]
    network = FloatNetwork(program, Scaling.fitted(graphs), {"out": np.array([[1.0, -2, 3, 0.5, 1]])})
    frozen = Frozen(node_centre=(5, 300), node_unit=(50, 40), edge_unit=(3, 7), formats=FORMATS)
    moved = frozen_network(network, frozen)
    assert moved.scaling.node_centre == (5, 300)
    np.testing.assert_allclose(moved.trace(graphs, {})["out"], network.trace(graphs, {})["out"], atol=1e-3)


def test_keys_that_do_not_suit_the_model_are_refused(small_model, tmp_path):
    segment = small_model.segments[1]
    network = FloatNetwork.of(segment.network, segment.scaling)
    good = frozen_of(segment.integers, 1)
    with pytest.raises(InputError, match="scales 2 node and 1 edge"):
        frozen_network(network, good.model_copy(update={"edge_unit": (1,)}))
    with pytest.raises(InputError, match="`hidden`, which the network lacks"):
        frozen_network(network, good.model_copy(update={"formats": FORMATS | {"hidden": "ap_fixed<8,1>"}}))
    content = yaml.safe_load(frozen_yaml(small_model))
    content["quantization"]["frozen"][0]["segment"] = 2
    with pytest.raises(InputError, match=r"one entry for each of the segments \[1\]"):
        retrained(tmp_path, yaml.safe_dump(content), "training.epochs=1")
    unsized = cli("train", tmp_path / "again.yaml", "--set", "hardware.max_nodes=null", status=2)
    assert "needs `hardware.max_nodes`" in unsized.stderr
