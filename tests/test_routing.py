"""Deep pipelines, the simulation of mapped netlists, and one tiny core through the real nextpnr."""

import json
import re
import shutil
import sys
from collections import Counter, deque
from pathlib import Path

import numpy as np
import pytest
import torch
from amaranth.sim import Simulator
from architectures import toy_graphs
from support import cli
from torch import nn
from torch_geometric.utils import scatter

from trackfpga import CheckError, InputError, estimate, from_torch, load_model, write_project
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.nextpnr import flow, netlist, tools
from trackfpga.hardware.nextpnr.mapping import write_netlist
from trackfpga.hardware.rtl.blocks import BlockFifo
from trackfpga.hardware.rtl.project import read_field_map, vectors_folder
from trackfpga.methods.interaction.rtl import layout

TINY = Path(__file__).with_name("stored") / "format-1/velo-triplet"
SMALLEST = "LFE5U-25F-8BG256C"
IDCODE = bytes.fromhex("41111043")
"""That of an LFE5U-25F, from Lattice's guide to its configuration."""


def command(out, *settings):
    settings = (f"hardware.part={SMALLEST}", "hardware.lanes=1", *settings)
    options = [word for setting in settings for word in ("--set", setting)]
    return "synth", "--model", TINY, "--tool", "nextpnr", "--out", out, *options


@pytest.fixture(scope="module")
def routed(tmp_path_factory):
    out = tmp_path_factory.mktemp("routed") / "my run"
    return out, cli(*command(out)).stdout, json.loads((out / "synth.json").read_text())


def test_a_core_is_routed_to_a_bitstream_with_the_figures_of_the_log(routed):
    out, printed, synth = routed
    (core,) = synth["cores"]
    log = (out / "synth-nextpnr/triplets/nextpnr.log").read_text()
    assert synth["fmax_mhz"] == float(re.findall(r"Max frequency.*: ([\d.]+) MHz", log)[-1]) >= 150
    assert synth["delay_ns"] == pytest.approx(1000 / synth["fmax_mhz"], abs=0.001)
    assert 0 < core["critical_path"]["routing_ns"] < synth["delay_ns"] and core["critical_path"]["nets"]
    for key, site in (("lut", "TRELLIS_COMB"), ("ff", "TRELLIS_FF")):
        assert synth[key] == int(re.search(rf"{site}: +(\d+)/ +24288", log)[1])
    assert {synth["evidence"][key] for key in ("fmax_mhz", "lut", "delay_ns")} == {"place-and-route"}
    assert synth["netlist"] == {"compared": synth["compared"], "mismatches": 0} and synth["compared"] > 2000
    assert IDCODE in (out / core["bitstream"]).read_bytes()[:200]
    assert f"{synth['fmax_mhz']:.1f} MHz" in printed and "running" not in cli(*command(out)).stderr


def test_one_wrong_cell_in_the_netlist_is_found(routed, tmp_path):
    design = json.loads((routed[0] / "synth-nextpnr/triplets/netlist.json").read_text())
    cells = design["modules"]["triplets_core"]["cells"].values()
    adder = next(
        cell for cell in cells if cell["type"] == "CCU2C" and "_lanes.v" in cell["attributes"]["src"]
    )
    adder["parameters"]["INIT1"] = adder["parameters"]["INIT1"].translate(str.maketrans("01", "10"))
    (tmp_path / "netlist.json").write_text(json.dumps(design))
    core = cores_of(load_model(TINY).with_settings({"hardware.lanes": 1}))[0]
    with pytest.raises(CheckError, match=r"netlist differs from the Verilog: row \d+"):
        flow.check_netlist(core, tmp_path / "netlist.json", routed[0] / "rtl")


def test_what_does_not_fit_is_refused_before_routing(routed, tmp_path, monkeypatch):
    out, _, synth = routed
    monkeypatch.setattr(tools.Tools, "route", None)
    assert "by the cost model" in cli(*command(tmp_path, "hardware.totals.lut=99"), status=2).stderr
    mapped = out / "synth-nextpnr/triplets/netlist.json"
    monkeypatch.setattr(flow, "write_netlist", lambda project, core, folder, dsp: shutil.copy(mapped, folder))
    error = cli(*command(out, f"hardware.totals.ff={synth['ff'] - 1}"), status=2).stderr
    assert f"needs {synth['ff']:,} flip-flops" in error and not (out / "synth.json").exists()


def test_another_part_a_transformer_and_a_missing_tool_are_refused_at_once(tmp_path, monkeypatch):
    assert "LFE5U-85F-8BG756C" in cli(*command(tmp_path, "hardware.part=zcu104"), status=2).stderr
    assert (
        "no firmware for `rtl`"
        in cli("synth", "--model", "redvid-encreg", "--tool", "nextpnr", "--out", tmp_path, status=2).stderr
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, tools.WHEEL, None)
    assert "pip install 'trackfpga[nextpnr]'" in cli(*command(tmp_path), status=3).stderr
    assert not (tmp_path / "rtl").exists()


def test_a_part_number_gives_nextpnrs_options():
    assert tools.device_options("LFE5UM5G-45F-8MG285I") == [
        "--um5g-45k",
        "--package",
        "CSFBGA285",
        "--speed",
        "8",
    ]
    for name in ("LFE5U-85F", "LFE5U-85F-8BG757C", "LFE5U-25F-8BG756C"):
        with pytest.raises(InputError, match="part number"):
            tools.device_options(name)


class BothEnds(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.message, self.score = nn.Linear(2, 1), nn.Linear(2, 1), nn.Linear(3, 1)

    def forward(self, x, edge_index, edge_attr):
        senders, receivers = edge_index
        edges = self.encode(torch.cat([edge_attr[:, :1], edge_attr[:, -1:]], 1))
        sent = self.message(torch.cat([x[senders][:, :1], edges], 1))
        sums = scatter(sent, receivers, 0, len(x), "sum")
        most = scatter(sent, senders, 0, len(x), "max")
        return self.score(torch.cat([sums[senders], most[receivers], sent], 1))


@pytest.mark.slow
def test_a_deep_cores_netlist_is_exact_and_the_cost_model_knows_its_cycles(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "SHALLOWEST_BLOCK_BITS", 0)  # so that the vectors fill its memories
    torch.manual_seed(0)
    sizes = {"max_nodes": 24, "max_edges": 70, "lanes": 3, "node_lanes": 2, "test_graphs": 60}
    shallow = from_torch(BothEnds(), toy_graphs(12), bits=7).with_settings(
        {"hardware": sizes | {"dsp": True}}
    )
    model = shallow.with_settings({"hardware.part": SMALLEST})
    write_project(model, "rtl", tmp_path)
    module = write_netlist(tmp_path, "segment0", tmp_path, dsp=True)
    assert len(Counter(cell["type"] for cell in module["cells"].values())) == 6  # every kind is tried
    core, vectors = cores_of(model)[0], vectors_folder(tmp_path, "segment0")
    bench = netlist.build(module, read_field_map(tmp_path, "segment0"))
    streamed = core.stream_vectors(bench, vectors)
    assert streamed.compared > 4000 and len(np.unique(streamed.logits)) > 10
    timed, expected = core.timing(bench, vectors), estimate(model)
    assert timed["latency_cycles"] == expected["latency_cycles"] > estimate(shallow)["latency_cycles"]
    assert timed["interval_cycles"] == expected["interval_cycles"] == estimate(shallow)["interval_cycles"]


def test_a_block_fifo_keeps_its_order_and_uses_every_place():
    fifo, rng = BlockFifo(12, 5), np.random.default_rng(0)
    waiting, most = deque(), 0

    async def bench(ctx):
        nonlocal most
        for cycle in range(900):
            write = cycle < 830 and ctx.get(fifo.room) and rng.random() < 0.8
            ready = rng.random() < (0, 0.5, 1)[cycle // 100 % 3]
            for port, value in ((fifo.reserve, write), (fifo.write, write), (fifo.ready, ready)):
                ctx.set(port, int(value))
            ctx.set(fifo.written, cycle)
            waiting.extend([cycle] * int(write))
            if ready and ctx.get(fifo.valid):
                assert ctx.get(fifo.head) == waiting.popleft()
            most = max(most, len(waiting))
            await ctx.tick()

    simulator = Simulator(fifo)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert most == 32 + 16 and not waiting
