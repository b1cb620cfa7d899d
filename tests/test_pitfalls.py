"""Troubles that users of neighbouring tools have met. The rest have their tests beside their stages."""

import gc
import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from support import cli, simulated
from tiny import NAMES, STORED

from trackfpga import Graphs, InputError, Scaling, load_model, predict, quantize_network, track, track_files
from trackfpga.config import Network, Quantization, Simulation
from trackfpga.core.graphs import Capacity
from trackfpga.detectors.panda.simulator import simulate_to_root
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.methods.method import score_graphs
from trackfpga.nn.model import Segment
from trackfpga.workflow.inference import executor, streaming


@pytest.fixture(scope="module")
def chain():
    """Three hits in a line, and a network whose sums are easy by hand. The node slots are all taken."""
    network = InteractionNetwork(Wiring.of(2, 2, Network(edge_units=1, node_units=1, output_units=1)))
    weights = {
        "edge_block.0": ([[1, 0, 0.5, 0, 0, 0]], 0.25),  # receiver + sender / 2 + 1/4
        "node_block.0": ([[0, 0, 1]], 0.5),  # sum + 1/2
        "output_block.0": ([[1, 0.25, 0]], 0),  # receiver + sender / 4
        "output_block.2": ([[1]], -2),
    }
    for name, (matrix, bias) in weights.items():
        network.get_submodule(name).load_state_dict(
            {"weight": torch.tensor(matrix), "bias": torch.tensor([bias])}
        )
    ids, nodes = np.arange(3), np.array([[1.0, 0], [2, 0], [-1, 0]])
    graphs = Graphs(
        ids[:1], ids[:2] * 3, ids[:2] * 2, ids, ids, nodes, np.zeros((2, 2)), np.array([[0, 1], [1, 2]])
    )
    fixed = quantize_network(
        network, scaling := Scaling.identity(2, 2), graphs, Quantization(precision="ap_fixed<10,5>")
    )
    model = load_model("panda-thesis").with_settings({"hardware": {"lanes": 1}})
    return replace(
        model, segments={1: Segment(network, scaling, 0.5, fixed)}, rule_capacity=Capacity(3, 5)
    ), graphs


@pytest.mark.parametrize("backend", ["torch", "fixed", "hls", "rtl", "opencl"])
def test_a_directed_chain_gives_the_sums_by_hand_though_padding_has_biases(chain, backend, request):
    if backend == "opencl":
        request.getfixturevalue("opencl")
    states = 0.5, 2 + 0.5 + 0.25 + 0.5, -1 + 1 + 0.25 + 0.5
    logits = np.array([states[1] + states[0] / 4 - 2, states[2] + states[1] / 4 - 2])
    np.testing.assert_allclose(
        score_graphs(chain[0], {1: chain[1]}, backend)[1].values, 1 / (1 + np.exp(-logits))
    )


def test_a_threshold_that_no_logit_reaches_is_refused(tmp_path):
    change = "--set", "tracking.threshold=0.999999999999"
    assert (
        "highest score is"
        in cli("convert", "--model", "panda-thesis", "--out", tmp_path, *change, status=2).stderr
    )
    model = load_model("panda-thesis").with_settings({"tracking.threshold": 1 - 1e-12})
    with pytest.raises(InputError, match="Lower it"):
        track(model, simulated(model, 1), "fixed")


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_reloads_with_its_scales_and_a_lone_hit_passes(tmp_path, name):
    model = load_model(name)
    hits, backend = simulated(model, 1), "fixed" if name != "panda-fts" else "torch"
    model.save(tmp_path)
    assert predict(load_model(tmp_path), hits, backend).equals(predict(model, hits, backend))
    assert set(track(model, hits.tail(1), backend).track_id) <= {-1}


def test_a_run_opens_in_a_fresh_process_that_cannot_unpickle():
    code = """
import sys, pickle, pathlib, pandas, trackfpga
run = pathlib.Path(sys.argv[1])
trackfpga.load_model("panda-thesis")
sys.addaudithook(lambda event, _: event == "pickle.find_class" and sys.exit("a pickle was loaded"))
trackfpga.load_model(run)
graphs = [*map(trackfpga.Graphs.load, run.glob("*/*.npz"))]
print(len([*graphs, *map(pandas.read_parquet, run.glob("*/*.parquet"))]))
pickle.loads(bytes.fromhex(sys.argv[2]))
"""
    command = [sys.executable, "-c", code, STORED / "format-1/panda-thesis", pickle.dumps(range(1)).hex()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.strip() == "5" and "a pickle was loaded" in done.stderr


@pytest.mark.slow
def test_fifty_files_take_about_the_memory_of_five(tmp_path, monkeypatch, request):
    monkeypatch.setattr(streaming, "HITS_PER_CHUNK", 4000)
    digi = next(
        path for path in simulate_to_root(Simulation(events=20), 1, tmp_path / "one") if "digi" in path.name
    )
    files, model, peaks = (
        [tmp_path / f"{number}_digi.root" for number in range(50)],
        load_model("panda-thesis"),
        [],
    )
    for path in files:
        path.write_bytes(digi.read_bytes())
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(700)  # the command line collects more rarely, which would hide so small a difference
    with executor(1) as workers:
        for count in (1, 5, 50):
            tracemalloc.start()
            track_files(model, files[:count], tmp_path / "tracks.csv", workers=workers)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] < 2.5 * peaks[1]
