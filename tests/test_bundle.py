"""A bundle stands alone: in an empty folder, with no trackfpga, its README is enough."""

import json
import re
import runpy
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import ROOT, bare_python, follow_readme, groups, make
from tiny import STORED

from trackfpga import InputError, load_model, track, write_project
from trackfpga.hardware.core import cores_of
from trackfpga.methods.trigger.graphs import read_out
from trackfpga.methods.triplets.graphs import FEATURES

GRAPHS, TRIGGER, TRIPLETS = "panda-thesis", "panda-trigger", "velo-triplet"
SETTINGS = {
    GRAPHS: {"lanes": 2, "interface": {"prefix": "fts_", "dma": True, "registers": True, "id_bits": 48}},
    TRIGGER: {},
    TRIPLETS: {"lanes": 3},
}


@cache
def model_of(name):
    settings = {f"hardware.{key}": value for key, value in SETTINGS[name].items()}
    return load_model(STORED / "format-1" / name).with_settings(settings)


@pytest.fixture(scope="module")
def written(tmp_path_factory, program):
    @cache
    def write(name):
        write_project(model_of(name), "rtl", folder := tmp_path_factory.mktemp("bundle"))
        return folder

    program("iverilog")
    return write


@pytest.fixture
def copy(written, tmp_path):
    return lambda name: shutil.copytree(written(name), tmp_path / "my copy")


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="module")
def graph(hits):
    """The tables of an event, with its edges in no order, and the model's logit for each."""
    core = cores_of(model_of(GRAPHS))[1]
    own = core.model.graphs(hits[hits.event_id == 3])[1]
    nodes = pd.DataFrame(own.nodes, columns=core.features[0])
    edges = pd.DataFrame(own.edges, columns=core.features[1])
    edges = edges.assign(sender=own.edge_index[0], receiver=own.edge_index[1], logit=core.fixed.logits(own))
    assert edges.logit.nunique() > 5
    return nodes, edges.sample(frac=1, random_state=0)


def test_the_readme_leads_to_the_scores_of_my_graph(copy, alone, graph):
    folder, (nodes, edges) = copy(GRAPHS), graph
    nodes.to_csv(folder / "event/segment1/nodes.csv", index=False)
    edges.drop(columns="logit").to_csv(folder / "event/segment1/edges.csv", index=False)
    assert follow_readme(folder, alone).count("PASSED") == 2
    scores, model = pd.read_csv(folder / "event/segment1/scores.csv"), model_of(GRAPHS)
    assert scores.logit.tolist() == edges.logit.tolist()
    np.testing.assert_allclose(scores.score, model.segments[1].integers.to_scores(edges.logit.to_numpy()))
    assert scores.passes.tolist() == (scores.score >= model.threshold(1)).tolist()
    assert f"event {2**47 + 5}." in make(folder, "event", f"ID={2**47 + 5}", env=alone)
    cut = model.segments[1].integers.logit_cut(model.threshold(1))
    for told in (f"`logit >= {cut}`", "Lengths are in cm", "`layer_id` 1, 2, 7", "Latency", "ap_fixed<8,"):
        assert told in (folder / "README.md").read_text()


def test_the_readme_leads_to_the_tracklets_of_my_hits(copy, alone, hits):
    folder, model, own = copy(TRIGGER), model_of(TRIGGER), hits[hits.event_id == 3]
    readout = read_out(own, model.design.trigger.frames).sample(frac=1, random_state=0)
    readout[["layer", "tube", "drift"]].to_csv(folder / "event/trigger/hits.csv", index=False)
    assert follow_readme(folder, alone).count("PASSED") == 2
    labels = pd.read_csv(folder / "event/trigger/labels.csv").query("label > 0")
    found = readout.iloc[labels.row].assign(segment=1, track_id=labels.label.to_numpy())
    assert groups(found) == groups(track(model, own, "fixed")) != set()


def test_the_readme_leads_to_the_scores_of_the_example_triplets(copy, alone):
    folder = copy(TRIPLETS)
    assert follow_readme(folder, alone).count("PASSED") == 2
    given, scores = (pd.read_csv(folder / f"event/triplets/{name}.csv") for name in ("triplets", "scores"))
    logits = cores_of(model_of(TRIPLETS))[0].fixed.logits_of(given[list(FEATURES)].to_numpy())
    assert scores.logit.tolist() == logits.tolist() and len(set(logits)) > 5


@pytest.mark.parametrize("name", SETTINGS)
def test_it_is_clean_under_all_of_verilators_warnings(written, program, name):
    program("verilator")
    make(written(name), "lint")


def test_the_waivers_leave_a_new_warning_standing(copy, program):
    program("verilator")
    path = copy(TRIPLETS) / "src/triplets_core.v"
    path.write_text(re.sub(r"  assign m_scores_overflow = .*\n", "", path.read_text()))
    assert "UNDRIVEN" in make(path.parents[1], "lint", fails=True)


def test_the_cocotb_bench_drives_streams_and_registers(copy):
    assert "'overflows': 2" in make(copy(GRAPHS), "cocotb", f"PYTHON={sys.executable}")


def test_both_benches_notice_an_id_that_is_lost(copy):
    folder = copy(TRIPLETS)
    assert "PASS=1" in make(folder, "cocotb", f"PYTHON={sys.executable}")
    path = folder / "src/triplets_core.v"
    path.write_text(path.read_text().replace(".id(s_triplets_tid)", ".id(32'd0)"))
    assert "has a wrong tid" in make(folder, "cocotb", f"PYTHON={sys.executable}", fails=True)
    assert "FAILED: word 0" in make(folder, "test", fails=True)


def test_weights_in_registers_give_the_same_bits_in_the_type_that_the_error_names(tmp_path, program):
    def loading(weights):
        interface = {"registers": True, "weights": weights}
        return model_of(TRIPLETS).with_settings({"hardware.lanes": 1, "hardware.interface": interface})

    with pytest.raises(InputError, match="cannot hold this model's weights") as refusal:
        write_project(loading("ap_fixed<4,2>"), "rtl", tmp_path)
    write_project(loading(re.search("ap_fixed<.*?>", str(refusal.value))[0]), "rtl", tmp_path)
    program("verilator")
    assert "PASSED" in make(tmp_path, "lint", "test")
    registers = runpy.run_path(str(tmp_path / "driver/triplets_registers.py"))["Registers"]
    with pytest.raises(ValueError, match="for a core with another layout_id"):
        registers(SimpleNamespace(read=lambda offset: 0)).load(tmp_path / "driver/triplets_registers.json")


def ports_in(path):
    found = re.findall(r"^  (in|out)put (?:\[(\d+):0\] )?(\w+);", path.read_text(), re.MULTILINE)
    return {name: (way, int(top or 0) + 1) for way, top, name in found}


@pytest.mark.parametrize("prefix", ["FTS_", "my-core", "2x", "a__b", "a\n"])
def test_a_prefix_that_some_language_would_refuse_is_refused_in_words(prefix):
    with pytest.raises(InputError, match="a prefix is a small letter"):
        model_of(TRIPLETS).with_settings({"hardware.interface.prefix": prefix})


def test_every_module_has_the_prefix_and_vhdl_has_the_same_ports(written):
    folder = written(GRAPHS)
    verilog = "".join(path.read_text() for path in folder.glob("src/*.v"))
    assert {name[:4] for name in re.findall(r"^module \\?(\S+)", verilog, re.MULTILINE)} == {"fts_"}
    for module in ("segment1_core", "trackfpga_top"):
        vhdl = (folder / f"vhdl/fts_{module}_pkg.vhd").read_text()
        found = re.findall(r"(\w+) : (in|out) std_logic(?:_vector\((\d+) downto 0\))?", vhdl)
        ports = {name: (way, int(top or 0) + 1) for name, way, top in found}
        assert ports == ports_in(folder / f"src/{module}.v") != {}


# In place of Vivado, any command prints its call, and one that reads a file insists on it.
ANY_COMMAND = """
proc unknown args {
    puts $args
    if {[lindex $args 0] in {read_verilog read_xdc add_files}} {close [open [lindex $args end]]}
}
source $argv
"""


@pytest.mark.parametrize(
    ("script", "call"),
    [
        ("top", "synth_design -mode out_of_context -top fts_trackfpga_top"),
        ("top_ip", "ipx::associate_bus_interfaces -busif segment1_s_axi -clock aclk"),
        ("segment1_ip", "set_property top fts_segment1_core"),
    ],
)
def test_vivados_scripts_build_and_pack_the_top_module(copy, program, script, call):
    (folder := copy(GRAPHS)).joinpath("any.tcl").write_text(ANY_COMMAND)
    command = [program("tclsh"), "any.tcl", f"vivado/{script}.tcl"]
    assert call in subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    (folder / "src/segment1_lanes.v").unlink()
    assert subprocess.run(command, cwd=folder, capture_output=True).returncode == 1


def test_a_dmas_streams_are_a_power_of_two_wide_and_have_no_side_band(written, tmp_path):
    ports = ports_in(written(GRAPHS) / "src/segment1_core.v")
    for stream in ("s_nodes", "s_edges", "m_scores"):
        own = {name.removeprefix(stream): bits for name, (_, bits) in ports.items() if stream in name}
        assert own.pop("_tdata") in (32, 64, 128, 256, 512, 1024)
        assert own.keys() == {"_tlast", "_tvalid", "_tready"}
    wide = model_of(TRIPLETS).with_settings({"hardware.lanes": 16, "hardware.interface.dma": True})
    with pytest.raises(InputError, match="s_triplets would be 2,048 bits wide"):
        write_project(wide, "rtl", tmp_path)


def test_a_pynq_board_gets_the_scores_with_its_python_and_numpy(copy, program, graph):
    """`board_program.py` has a DMA that moves only whole words, with the Verilog behind it."""
    folder, (nodes, edges) = copy(GRAPHS), graph
    make(folder, "build/segment1/icarus")
    shutil.copy(Path(__file__).with_name("board_program.py"), folder)
    events = [
        {"nodes": nodes.head(n).to_dict("list"), "edges": edges.head(n).to_dict("list")} for n in (999, 0)
    ]
    done = subprocess.run(
        [program(str(ROOT / ".venv/pynq/bin/python")), "-E", "board_program.py"],
        input=json.dumps(events),
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    versions, *answers = json.loads(done.stdout)
    assert versions == ["3.10", "1"]
    assert answers == [[7, False, edges.logit.tolist()], [8, False, []]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda edges: edges.drop(columns="sender"), "must name dx, dz, receiver, sender once each"),
        (lambda edges: edges.assign(sender=999), "each `sender` must be one of"),
        (lambda edges: edges.assign(dz=np.inf), "`dz` must be finite"),
        (lambda edges: edges.rename(columns={"logit": "dz"}), "once each"),
        (lambda edges: edges.assign(dz="far"), "line 2 of edges.csv must have"),
        (lambda edges: pd.concat([edges] * 50), "the core holds 128 edges"),
    ],
)
def test_the_packer_refuses_a_bad_event_in_a_line(written, alone, graph, tmp_path, change, message):
    graph[0].to_csv(tmp_path / "nodes.csv", index=False)
    change(graph[1]).to_csv(tmp_path / "edges.csv", index=False)
    command = ["python3", written(GRAPHS) / "packer.py", "pack", "segment1", tmp_path, tmp_path]
    done = subprocess.run(command, env=alone, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1


def test_a_spreadsheets_table_gives_the_same_scores_and_a_wrong_unit_is_told(copy, alone, graph):
    folder, (nodes, edges) = copy(GRAPHS), graph
    (event := folder / "Jo's event").mkdir()
    text = edges.assign(note="long track").rename(columns={"dz": "dz "}).to_csv(lineterminator="\r\n")
    (event / "edges.csv").write_bytes(f"{text},,,,,,\r\n".encode("utf-8-sig"))
    nodes.to_csv(event / "nodes.csv")
    make(folder, "event", f"EVENT={event}", env=alone)
    assert pd.read_csv(event / "scores.csv").logit.tolist() == edges.logit.tolist()
    (10 * nodes).to_csv(event / "nodes.csv")
    told = f"`z` is beyond the core's range in {len(nodes)} of {len(nodes)} rows"
    assert told in make(folder, "event", f"EVENT={event}", env=alone)
