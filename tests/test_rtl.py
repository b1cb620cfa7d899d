"""What all Verilog cores share: words, blocks, the measure of delay, and projects of release 0.1."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from amaranth.hdl import Cat, ClockDomain, ClockSignal, DomainRenamer, EnableInserter, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import AsyncFIFO
from amaranth.sim import Simulator
from support import cli

from trackfpga import CheckError, load_model, verify, write_project
from trackfpga.core.tools import run_yosys
from trackfpga.hardware.rtl.blocks import Delay, add
from trackfpga.hardware.rtl.streams import Field, Stream
from trackfpga.hardware.rtl.verilog import to_verilog
from trackfpga.hardware.yosys import area, map_verilog

TINY = Path(__file__).with_name("stored") / "format-1/velo-triplet"
RELEASED = Path(__file__).with_name("released-rtl")
"""The project that release 0.1 wrote of that model, with fewer vectors."""


def test_words_are_packed_as_their_table_says():
    fields = Field("count", 3), Field("x", 9, signed=True)
    stream = Stream(name="s_pairs", lanes=2, fields=fields, keep=True)
    words = stream.packets(np.array([[1, -1], [2, 3], [7, -256]]), [3, 0])
    # Above two records of 16 bits lie tlast, and then four bits of tkeep.
    assert stream.to_hex(words).split() == ["1e001a0ff9", "0700000807", "0100000000"]
    for ours, read in zip(words, stream.from_hex(stream.to_hex(words)), strict=True):
        np.testing.assert_array_equal(ours, read)
    assert re.search(r"11:3 +\| `x`", stream.table())


def test_a_block_takes_another_clock_and_an_enable_in_amaranths_own_simulator():
    m, enable, delay = Module(), Signal(), Delay(4, 2)
    m.domains.readout = ClockDomain()
    m.submodules.delay = DomainRenamer("readout")(EnableInserter(enable)(delay))
    seen = []

    async def bench(ctx):
        for given, enabled in ((1, 1), (2, 0), (3, 1), (4, 1)):
            ctx.set(delay.given, given)
            ctx.set(enable, enabled)
            await ctx.tick("readout")
            seen.append(ctx.get(delay.delayed))

    simulator = Simulator(m)
    simulator.add_clock(1e-8, domain="readout")
    simulator.add_testbench(bench)
    simulator.run()
    assert seen == [0, 0, 1, 3]


def test_a_core_may_hold_amaranths_own_fifo_between_two_clocks(tmp_path):
    class Crossing(wiring.Component):
        clocks: wiring.In(2)
        given: wiring.In(4)
        taken: wiring.Out(4)

        def elaborate(self, platform):
            m = Module()
            m.domains += [ClockDomain("sync"), ClockDomain("write")]
            m.submodules.fifo = fifo = AsyncFIFO(width=4, depth=4, r_domain="sync", w_domain="write")
            delay = add(m, "delay", Delay(4, 3), given=fifo.r_data)
            m.d.comb += Cat(ClockSignal(), ClockSignal("write")).eq(self.clocks)
            m.d.comb += [fifo.w_data.eq(self.given), self.taken.eq(delay.delayed)]
            return m

    (tmp_path / "all.v").write_text("".join(to_verilog(Crossing(), "crossing", "crossing")))
    log = run_yosys("read_verilog all.v; hierarchy -check -top crossing", tmp_path)
    assert "crossing.fifo" in log and "crossing_delay_4_3_0" in log


# Each has the least delay that its cells' data sheet in Yosys gives. ABC alone finds under 1.7 ns in any.
PLANTED = {
    "twelve reads of LUT RAM": (
        """wire [4:0] hop[0:12];
        assign hop[0] = a[4:0];
        for (genvar n = 0; n < 12; n = n + 1) begin : chain
            (* ram_style = "distributed" *) reg [4:0] words[0:31];
            always @(posedge clk) words[b[4:0]] <= b[n+:5];
            assign hop[n+1] = words[hop[n]];
        end
        always @(posedge clk) q <= hop[12];""",
        {"lut": 12 * 8},
        12 * 0.642,
    ),
    "two DSPs": (
        "wire [15:0] product = a * b; always @(posedge clk) q <= ~product * a;",
        {"dsp": 2},
        2 * 2.823,
    ),
    "block RAM into a shift register": (
        """reg [15:0] words[0:1023], read, d1, d2, d3;
        always @(posedge clk) words[a[9:0]] <= b;
        always @(posedge clk) read <= words[b[9:0]];
        always @(posedge clk) {q, d3, d2, d1} <= {d3, d2, d1, read};""",
        {"bram": 0.5, "lut": 16, "ff": 16},  # each shift register ends in a flip-flop
        2.454 - 0.303 + 0.173,
    ),
}


@pytest.mark.parametrize("path", PLANTED)
def test_a_planted_path_is_timed(tmp_path, path):
    body, cells, least_ns = PLANTED[path]
    (tmp_path / "top.v").write_text(
        f"module top (input clk, input [15:0] a, b, output reg [15:0] q); {body} endmodule"
    )
    mapped = map_verilog(tmp_path, "read_verilog -sv top.v", "top", "xcup", dsp=True)
    assert cells.items() <= area(mapped.cells["top"]).items()
    assert least_ns - 0.001 <= mapped.delay_ns <= least_ns + 0.5


def test_a_cell_that_nothing_times_is_refused():
    with pytest.raises(CheckError, match="unknown size or delay: RAM256X1D"):
        area({"LUT6": 3, "RAM256X1D": 1})


def test_a_project_of_release_0_1_is_still_verified(tmp_path):
    project = shutil.copytree(RELEASED, tmp_path / "rtl")
    assert verify(project)["compared"] == 25
    with (project / "bench/triplets/rows.csv").open("a") as rows:
        rows.write("0," * 8 + "999\n")
    assert "row 26 gives" in cli("verify", project, status=1).stderr


def test_the_ports_of_release_0_1_keep_their_places_and_the_field_map_names_their_bits(tmp_path):
    write_project(load_model(TINY), "rtl", tmp_path)
    old, new = ((project / "src/triplets_core.v").read_text() for project in (RELEASED, tmp_path))
    ports = re.findall(r"(input|output) +wire (\[\d+:0\] )?(\w+)", old)
    assert re.findall(r"\w+", re.search(r"triplets_core\((.*?)\)", new, re.S)[1]) == [
        *(name for *_, name in ports),
        *("s_triplets_tid", "m_scores_tid", "m_scores_overflow"),
    ]
    assert all(f"{way} {bits.replace('[0:0] ', '')}{name};" in new for way, bits, name in ports)
    triplets, _ = json.loads((tmp_path / "fields.json").read_text())["triplets"]["streams"]
    assert (triplets["first_bits"], triplets["record_bits"]) == (list(range(0, 64, 8)), 64)
