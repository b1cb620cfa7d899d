"""The `hls` projects as others use them: through hls4ml, the vendor's tools, or their README alone."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from architectures import toy_graphs
from count_hls_cycles import DESIGNS, busiest, replayed, traced
from hls4ml.converters import link_existing_project
from hls4ml.report import read_vivado_report
from stand_ins import StandIns
from support import ROOT, cli
from torch import nn

from trackfpga import InputError, RunFolder, from_torch, load_config, load_model, write_project
from trackfpga.config.hardware import Hls
from trackfpga.core.graphs import Capacity
from trackfpga.detectors.graph_files.pyg import graphs_of_pyg
from trackfpga.hardware.hls.link import link
from trackfpga.methods.interaction.core import GraphCore
from trackfpga.methods.interaction.hls import padded, project
from trackfpga.methods.interaction.hls.streaming import project as streaming
from trackfpga.methods.interaction.vectors import encoded
from trackfpga.workflow.folder import is_complete

GRAPHS = toy_graphs(4)
NODES, EDGES = 24, 70
STYLES = {"stream": {"style": "stream"}, "padded": {"solution": 7}}
REGISTERS = {"hardware.interface.registers": True}
STEPS = ["csim_design", "csynth_design", "cosim_design", "export_design", "synth_design"]


class OneLayer(nn.Module):
    """It has no more than makes a core read all its ports, since g++ takes a second for each type."""

    def __init__(self, *hidden):
        super().__init__()
        torch.manual_seed(0)
        widths = [2 * GRAPHS[0].x.shape[1] + GRAPHS[0].edge_attr.shape[1], *hidden, 1]
        self.layers = nn.ModuleList(map(nn.Linear, widths, widths[1:]))

    def forward(self, x, edge_index, edge_attr):
        values = self.layers[0](torch.cat([x[edge_index[0]], x[edge_index[1]], edge_attr], 1))
        for layer in self.layers[1:]:
            values = layer(values.relu())
        return values


@pytest.fixture(scope="module")
def model():
    keys = {"max_nodes": NODES, "max_edges": EDGES, "lanes": 3, "test_graphs": 3, "interface.prefix": "my_"}
    own = from_torch(OneLayer(), GRAPHS, bits=8)
    return own.with_settings({f"hardware.{key}": value for key, value in keys.items()})


@pytest.fixture(scope="module")
def written(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hls")
    for name, keys in STYLES.items():
        write_project(model.with_settings({"hardware.hls": keys}), "hls", folder / name)
    ids = REGISTERS | {"hardware.hls.style": "dataflow", "hardware.interface.id_bits": 64}
    write_project(model.with_settings(ids), "hls", folder / "padded with ids")
    return folder


@pytest.fixture
def tools(program, tmp_path, monkeypatch):
    stand_ins = StandIns(tmp_path / "tools", program("tclsh"))
    monkeypatch.setenv("PATH", stand_ins.path)
    monkeypatch.chdir(stand_ins.folder)
    return stand_ins


def moved(source, target):
    shutil.copytree(source, target)
    subprocess.run([sys.executable, target / "link.py"], check=True)
    return target / "segment0"


def graphs_of(model):
    return GraphCore(model, 0).fixed, graphs_of_pyg(GRAPHS[:1])


@pytest.mark.parametrize("style", [*STYLES, "padded with ids"])
def test_hls4ml_predicts_the_fixed_point_models_logits_from_a_moved_folder(model, written, tmp_path, style):
    linked = link_existing_project(moved(written / style, tmp_path / "my $copy"))
    linked.compile()
    fixed, graphs = graphs_of(model)
    own = encoded(fixed, graphs)
    order = np.random.default_rng(0).permutation(len(own.edges))

    def pad(rows, capacity, value=0):
        return np.pad(rows.astype(float), ((0, capacity - len(rows)), (0, 0)), constant_values=value)

    inputs = [
        pad(fixed.nodes.decode(own.nodes), NODES),
        pad(own.edge_index.T[order], EDGES, NODES),
        pad(fixed.edges.decode(own.edges)[order], EDGES),
    ]
    expected = fixed.logit.decode(fixed.logits(graphs))[order]
    assert len(np.unique(expected)) > 10
    np.testing.assert_array_equal(linked.predict(inputs)[: len(order)], expected)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("tool", "uncertainty"), [("vivado_hls", "12.5%"), ("vitis-run", "27%")])
def test_hls4ml_builds_with_either_tool_and_reads_the_reports(
    written, tools, tmp_path, capfd, style, tool, uncertainty
):
    tools.install(tool)
    tools.install("vivado")
    folder = moved(written / style, tmp_path / "copy")
    linked = link_existing_project(folder)
    for switches, steps in [
        ({"csim": True, "synth": False}, STEPS[:1]),
        ({"csim": False, "cosim": True, "export": True, "vsynth": True}, STEPS[1:]),
    ]:
        report = linked.build(**switches)
        log = capfd.readouterr().out
        assert [name for name in re.findall(r"called (\w+)", log) if name in STEPS] == steps
    assert f"set_clock_uncertainty {uncertainty}" in log and "set_top my_segment0" in log
    assert ("config_array_partition" in log) == (tool == "vivado_hls") and "ERROR" not in log
    assert report["CSynthesisReport"]["LUT"] == "1111" and report["CosimReport"]["Status"] == "Pass"
    assert report["VivadoSynthReport"]["LUT"] == "3333"
    read_vivado_report(str(folder))
    assert "CO-SIMULATION RESULT" in capfd.readouterr().out


@pytest.mark.parametrize("name", ["velo-triplet", "redvid-encreg"])
def test_the_other_cores_export_ip_under_their_prefix_and_hls4ml_reads_them(tools, tmp_path, capfd, name):
    settings = {"hardware.interface.prefix": "my_", "hardware.test_graphs": 1}
    settings |= {"hardware.kernel.max_hits": 4} if name == "redvid-encreg" else {}
    write_project(load_model(name).with_settings(settings), "hls", tmp_path / "hls")
    tools.install("vitis_hls")
    subprocess.run(["make", "ip"], cwd=tmp_path / "hls", check=True)
    (archive,) = tmp_path.glob("hls/*/my_*_prj/solution1/impl/ip/*.zip")
    read_vivado_report(str(archive.parents[4]))
    assert "Found 1 solution" in capfd.readouterr().out


def test_a_run_folder_stays_whole_when_its_project_is_linked_anew(written, tmp_path):
    with RunFolder(tmp_path) as run:
        stage = run.stage(
            "hls", lambda out: shutil.copytree(written / "stream", out, dirs_exist_ok=True), settings={}
        )
    link(stage, "Vivado")
    assert link_existing_project(stage / "segment0").config.get_output_dir() == str(stage / "segment0")
    assert is_complete(stage)


def test_vivado_hls_may_partition_the_products_of_a_large_layer(tools, tmp_path):
    keys = {"hardware.hls.style": "dataflow", "hardware.max_nodes": 4, "hardware.max_edges": 4}
    core = GraphCore(from_torch(OneLayer(65, 65), GRAPHS, bits=3).with_settings(keys), 0)
    project.write([core], tmp_path)
    tools.install("vivado_hls")
    log = subprocess.run(["make", "synth"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert f"config_array_partition -maximum_size {65 * 65}" in log


@pytest.mark.parametrize("style", STYLES)
def test_a_config_that_extends_the_frozen_keys_has_the_same_style_of_ports(written, tmp_path, style):
    (tmp_path / "again.yaml").write_text(f"extends: {written / style / 'frozen.yaml'}")
    assert load_config(tmp_path / "again.yaml").hardware.hls == Hls(**STYLES[style])


@pytest.mark.parametrize(
    ("style", "ports"),
    [
        ("stream", "s_nodes s_edges m_scores"),
        ("padded", "nodes edge_index edges logits"),
        ("padded with ids", "nodes edge_index edges logits id_in id_out model_id"),
    ],
)
def test_a_core_has_further_ports_only_with_registers(written, style, ports):
    source = (written / style / "segment0/firmware/my_segment0.cpp").read_text()
    arguments = re.search(r"void my_segment0\((.*?)\)", source, re.DOTALL)[1]
    assert re.findall(r"(\w+)(?:\[.*?\])?\s*(?:,|$)", arguments) == ports.split()
    assert "s_axilite" not in source and ("ap_ctrl_none" in source) == (style == "stream")


@pytest.mark.parametrize(
    ("name", "keys", "unmet"),
    [
        ("stream", {"id_bits": 8, "dma": True, "registers": True, "weights": "ap_fixed<12,5>"}, ["weights"]),
        ("dataflow", {"id_bits": 8, "dma": True}, ["dma", "id_bits"]),
        ("dataflow", {"id_bits": 0}, []),
        ("velo-triplet", {"id_bits": 8, "dma": True, "registers": True}, ["dma", "registers"]),
        ("redvid-encreg", {"id_bits": 8, "dma": True, "registers": True}, ["id_bits", "dma", "registers"]),
    ],
)
def test_a_key_of_the_interface_that_a_core_does_not_honour_gets_a_warning(
    model, tmp_path, caplog, name, keys, unmet
):
    own = load_model(name) if "-" in name else model.with_settings({"hardware.hls.style": name})
    settings = {f"hardware.interface.{key}": value for key, value in keys.items()}
    settings |= {"hardware.kernel.max_hits": 4} if name == "redvid-encreg" else {}
    write_project(own.with_settings(settings), "hls", tmp_path)
    named = [
        re.fullmatch(r"`hardware.interface.(\w+)` .*\. (Use|Set|Leave) .*", line) for line in caplog.messages
    ]
    assert [line[1] for line in named] == unmet


def test_a_word_that_vitis_cannot_take_is_refused():
    keys = {"hardware.node_lanes": 64, "hardware.max_edges": 16384}
    core = GraphCore(from_torch(OneLayer(), GRAPHS, bits=18).with_settings(keys), 0)
    with pytest.raises(InputError, match=r"s_nodes in segment0 has 4,608 bits.*at most 4,096"):
        core.require_hls_size()


def test_a_copy_of_the_bundle_answers_my_event_by_its_readme_alone(model, tmp_path):
    write_project(model.with_settings(REGISTERS | {"hardware.interface.dma": True}), "hls", tmp_path / "made")
    folder = shutil.copytree(tmp_path / "made", tmp_path / "my bundle")
    shutil.rmtree(tmp_path / "made")
    # A Python that has NumPy and nothing else.
    (only := tmp_path / "only").mkdir()
    for package in Path(np.__file__).parents[1].glob("numpy*"):
        (only / package.name).symlink_to(package)
    (only / "python3").write_text(f'#!/bin/sh\nPYTHONPATH="{only}" exec "{sys.executable}" -S "$@"\n')
    (only / "python3").chmod(0o755)

    def shell(line):
        path = {"PATH": f"{only}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(line, shell=True, cwd=folder, env=path, capture_output=True, text=True)

    assert "No module named 'trackfpga'" in shell("python3 -c 'import trackfpga'").stderr
    readme = (folder / "README.md").read_text()
    fixed, graphs = graphs_of(model)
    order = np.random.default_rng(0).permutation(len(graphs.edges))
    edges = np.column_stack([graphs.edges, graphs.edge_index[::-1].T])
    tables = {"nodes.csv": graphs.nodes, "edges.csv": edges[order]}
    example = pd.read_csv(folder / "event/segment0/edges.csv")
    for name, columns in re.findall(r"^\| `(\w+\.csv)` \| `(.*)` \|$", readme, re.MULTILINE):
        np.savetxt(folder / "event/segment0" / name, tables[name], delimiter=",", header=columns, comments="")
    assert len(example) and ",".join(example) == columns
    test, event = map(shell, re.findall(r"```sh\n(.*)\n```", readme))
    assert test.returncode == 0 and "mismatches 0" in test.stdout, test
    assert event.returncode == 0 and "results of event 1" in event.stdout, event
    scores = pd.read_csv(folder / "event/segment0/scores.csv")
    cut = int(re.search(r"The cut is `logit >= (-?\d+)`", readme)[1])
    np.testing.assert_array_equal(scores.logit, fixed.logits(graphs)[order])
    np.testing.assert_array_equal(scores.passes, scores.logit >= cut)
    for stream in json.loads((folder / "fields.json").read_text())["segment0"]["streams"]:
        header = (folder / "segment0/firmware/my_segment0.h").read_text()
        bits = int(re.search(rf"ap_axiu<(\d+),.*> {stream['name']}_t", header)[1])
        assert bits == stream["payload"]["tdata"] and bits.bit_count() == 1

    top = folder / "segment0/firmware/my_segment0.cpp"
    placed = re.findall(r"s_axilite port=(\w+) .* offset=(\w+)", top.read_text())
    assert len(placed) == 4 and all(f"| {address} | `{name}` |" in readme for name, address in placed)

    vectors = pd.read_csv(path := folder / "segment0/tb_data/edges.csv")
    vectors.loc[3, "logit"] ^= 1
    vectors.to_csv(path, index=False)
    assert shell("make").returncode and "FAILED" in shell("make").stdout
    (folder / "build/words/s_edges.hex").write_text("12")
    assert "not whole packets" in shell("build/segment0 --words build/words").stdout
    top.write_text(top.read_text().replace("(threshold, cuts)", f"({cut}, cuts)"))
    assert "do not follow the register `threshold`" in shell("make CXXFLAGS=-O0").stdout


def test_the_shipped_core_takes_a_graph_within_30_cycles_and_cannot_deadlock():
    core = GraphCore(load_model("panda-thesis"), 1)
    nodes, edges = core.capacity
    awkward = [core.capacity, Capacity(nodes, 1), Capacity(1, 0), Capacity(2, edges), core.capacity]
    trace = traced(core, [Capacity(49, 98)] * 8 + awkward)
    ends = replayed(trace)
    assert ends[7] - ends[6] == busiest(trace, 0) == streaming.interval_cycles(core) <= 30
    assert ends[0] == streaming.latency_cycles(core)
    assert len(replayed(trace, depth=20)) == len(ends) == 13
    with pytest.raises(RuntimeError, match="deadlock after 8 graphs"):
        replayed(trace._replace(depths={name: min(depth, 20) for name, depth in trace.depths.items()}))


def test_the_count_follows_the_pragmas_of_the_generated_loops_and_registers_add_no_trip(model):
    core = GraphCore(model.with_settings(REGISTERS), 0)
    slowed = traced(core, [core.timed_graph], lambda text: text.replace("PIPELINE II=1", "PIPELINE II=2"))
    assert busiest(slowed) == 2 * streaming.interval_cycles(core) > 30


def test_the_formula_of_the_readme_gives_the_manuals_counted_intervals():
    page = (ROOT / "docs/hls.md").read_text()
    for name, settings in DESIGNS.items():
        core = GraphCore(load_model("panda-thesis").with_settings(settings), 1)
        cycles = (streaming if "stream" in name else padded).interval_cycles(core)
        assert re.search(rf"\| {name} +\|[^|]*\|[^|]*\| +{cycles} +\|", page)


def test_a_new_config_streams_and_a_stored_one_keeps_its_core(tmp_path):
    cli("init", tmp_path / "new.yaml")
    stored = ROOT / "tests/stored/format-1/panda-thesis"
    designs = (
        load_config(tmp_path / "new.yaml"),
        load_config(stored / "config.yaml"),
        load_model(stored).design,
    )
    assert [own.hardware.hls.directives.style for own in designs] == ["stream", "dataflow", "dataflow"]
