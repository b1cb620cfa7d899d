import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import cli

from trackfpga import CheckError, predict, quantize_network, verify, write_project
from trackfpga.config import Quantization
from trackfpga.core.graphs import Capacity, Graphs
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.rtl.simulation import build
from trackfpga.hardware.yosys import area, map_verilog
from trackfpga.methods.interaction.rtl.words import stream_graphs
from trackfpga.methods.interaction.vectors import encoded, random_graphs, vector_tables

VECTORS = {"hls": "hls/segment1/tb_data", "rtl": "rtl/bench/segment1"}


@pytest.fixture(scope="module")
def converted(small_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("firmware") / "my run $x"
    small_model.save(folder / "model")
    cli("convert", "--model", folder, "--out", folder)
    return folder


@pytest.fixture
def copy(converted, tmp_path):
    return shutil.copytree(converted, tmp_path / "copy")


def written(model, backend, folder, hits):
    write_project(model, backend, folder, hits)
    return folder


@pytest.mark.parametrize("backend", VECTORS)
def test_firmware_scores_equal_the_integer_model(converted, small_model, hits, backend):
    pd.testing.assert_frame_equal(
        predict(small_model, hits, backend), predict(small_model, hits, "fixed"), check_exact=True
    )
    checked = json.loads((converted / backend / "verification.json").read_text())
    assert checked["compared"] == len(pd.read_csv(converted / VECTORS[backend] / "edges.csv")) > 1000


@pytest.mark.parametrize("backend", VECTORS)
def test_a_flipped_expected_bit_fails_and_names_the_edge(copy, backend):
    path = copy / VECTORS[backend] / "edges.csv"
    edges = pd.read_csv(path)
    edges.loc[3, "logit"] ^= 1
    edges.to_csv(path, index=False)
    assert re.search(
        r"event 0, edge 3 \(hit \d+ to hit \d+\)", cli("verify", copy / backend, status=1).stderr
    )


@pytest.mark.parametrize("backend", VECTORS)
def test_vectors_without_an_edge_fail(copy, backend):
    for path in (copy / VECTORS[backend]).glob("*.csv"):
        pd.read_csv(path).head(0).to_csv(path, index=False)
    assert "nothing was checked" in cli("verify", copy / backend, status=1).stderr


def test_a_changed_weight_in_the_cpp_fails(copy):
    path = copy / "hls/segment1/firmware/weights/logits_w2.h"
    declaration, _, numbers = path.read_text().rpartition("= {")
    path.write_text(declaration + "= {" + re.sub(r"-?[\d.]+", lambda n: str(-float(n[0])), numbers))
    assert re.search(r"edge \d+ \(hit", cli("verify", copy / "hls", status=1).stderr)


def test_a_changed_weight_in_the_verilog_fails(copy):
    path = copy / "rtl/src/segment1_lanes.v"
    before, _, after = path.read_text().rpartition(" + ")
    path.write_text(f"{before} - {after}")
    assert re.search(r"edge \d+ \(hit", cli("verify", copy / "rtl", status=1).stderr)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (r"\.ready\(m_scores_tready\)", ".ready(1'b1)", "tready"),
        (r"(score_fifo \([^;]*\.rst\()\w+", r"\g<1>1'b0", r"event -?\d+"),
    ],
    ids=["back-pressure", "reset"],
)
def test_a_core_that_ignores_back_pressure_or_a_reset_fails(copy, right, wrong, message):
    path = copy / "rtl/src/segment1_core.v"
    path.write_text(re.sub(right, wrong, path.read_text()))
    with pytest.raises(CheckError, match=message):
        verify(copy / "rtl")


@pytest.mark.parametrize("name", ["fields.json", "bench/segment1/nodes.csv", "bench/segment1/edges.csv"])
def test_a_file_that_is_cut_short_is_named(copy, name):
    os.truncate(copy / "rtl" / name, 300)
    assert name in cli("verify", copy / "rtl", status=2).stderr


def test_verilator_agrees(converted, program):
    program("verilator")
    assert verify(converted / "rtl", "verilator") == verify(converted / "rtl", "cxxrtl")


def test_other_lanes_and_capacities_stay_exact(small_model, hits, tmp_path):
    sizes = {"lanes": 5, "node_lanes": 3, "max_nodes": 32, "max_edges": 64}
    model = small_model.with_settings({f"hardware.{key}": value for key, value in sizes.items()})
    assert verify(written(model, "rtl", tmp_path, hits))["compared"] >= 6 * 64


def test_the_smallest_core_stays_exact_with_dsps_and_uses_them(small_model, hits, tmp_path):
    keys = {"lanes": 1, "node_lanes": 1, "max_nodes": 2, "max_edges": 1, "dsp": True}
    model = small_model.with_settings({f"hardware.{key}": value for key, value in keys.items()})
    assert verify(written(model, "rtl", tmp_path, hits))["compared"] >= 6
    lane = map_verilog(
        tmp_path, "read_verilog src/segment1_lanes.v", top := "segment1_edge_lane", "xcup", dsp=True
    )
    assert area(lane.cells[top])["dsp"] > 0 and 2.823 <= lane.delay_ns <= 3.4


@pytest.mark.parametrize("backend", VECTORS)
def test_one_wrapping_type_throughout_stays_exact(small_model, hits, tmp_path, backend):
    segment = small_model.segments[1]
    settings = Quantization(precision="ap_fixed<9,3>")
    fixed = quantize_network(segment.network, segment.scaling, small_model.graphs(hits)[1], settings)
    model = replace(small_model, segments={1: replace(segment, integers=fixed)})
    model = model.with_settings({"tracking.threshold": 0.5})  # a cut of 0
    assert verify(written(model, backend, tmp_path, hits))["compared"] > 1000


def test_an_oversized_graph_neither_hangs_the_core_nor_harms_the_next(converted, small_model, hits):
    fixed, good = small_model.segments[1].integers, small_model.graphs(hits)[1].head(2)
    oversized = random_graphs(fixed, [Capacity(200, 20), Capacity(20, 500)])
    tables = vector_tables(fixed, Graphs.concatenate([oversized, encoded(fixed, good)]))
    outcome = stream_graphs(
        build(converted / "rtl", cores_of(small_model)[1].field_map, "cxxrtl"), *tables.values()
    )
    np.testing.assert_array_equal(outcome.logits, fixed.logits(good))


def test_edges_beyond_the_capacity_get_no_score_and_a_warning(converted, hits, tmp_path):
    hits.to_csv(tmp_path / "hits.csv")
    arguments = "predict", "--model", converted, "--backend", "fixed", tmp_path / "hits.csv", "-o"
    cli(
        *arguments,
        tmp_path / "all.csv",
        "--set",
        "hardware.max_nodes=999",
        "--set",
        "hardware.max_edges=9999",
    )
    warning = cli(*arguments, tmp_path / "cut.csv", "--set", "hardware.max_edges=40").stderr
    lost = len(pd.read_csv(tmp_path / "all.csv")) - len(pd.read_csv(tmp_path / "cut.csv"))
    assert lost > 0
    assert f"{lost} edges get no score" in warning
