"""Any part: those whose totals are built in, those that a config describes, and unknown ones."""

import json
from pathlib import Path

import pytest
from stand_ins import mapped_core
from support import cli

from trackfpga import InputError, load_model
from trackfpga.config import Design, Hardware
from trackfpga.config.parts import DEVICES, Part, part_named
from trackfpga.hardware import figures
from trackfpga.hardware.yosys import area, map_verilog
from trackfpga.workflow.studies.budget import Budget

STORED = Path(__file__).with_name("stored") / "format-1"


@pytest.mark.parametrize(
    ("name", "family", "lut", "free"),
    [
        ("xczu11eg-ffvc1760-2-e", "xcup", 298_560, False),
        ("zcu104", "xcup", 230_400, True),
        ("ZCU102", "xcup", 274_080, False),
        ("xc7z020clg400-1", "xc7", 53_200, True),
        ("xcku115-flvb2104-2-e", "xcu", 663_360, False),
        ("LFE5UM5G-85F-8BG381C", "ecp5", 83_640, True),
        ("xc7s50csga324-1", "xc7", None, None),
        ("xcvu095-ffva2104-2-e", "xcu", None, None),
        ("xcku11p-ffva1156-2-e", "xcup", None, None),
        ("xcve2302-sfva784-1LP-e-S", "xcup", None, None),
        ("10AX115N2F45E1SG", None, None, None),
    ],
)
def test_a_name_tells_the_family_the_size_and_the_licence(name, family, lut, free):
    device = Hardware(part=name).device
    assert (device.family, device.lut, device.free) == (family, lut, free)


def test_no_device_hides_another_and_totals_override():
    assert all(part_named(f"{name}-1") is part for name, part in DEVICES.items())
    device = Hardware(part="xc7z020clg400-1", totals={"lut": 10, "dsp": 0}).device
    assert device == Part("xc7", 10, 106_400, 0, 140, free=True) and device.share("dsp", 0) is None


@pytest.mark.parametrize("name", ["a}; exit; {", "xc7z020 clg400", "xc7z020\n", "-part", ""])
def test_a_name_that_is_no_word_never_reaches_a_script(name):
    with pytest.raises(InputError, match="only letters, digits"):
        load_model(STORED / "velo-triplet").with_settings({"hardware.part": name})


def test_an_unknown_part_converts_and_its_totals_give_shares_and_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "map_core", mapped_core)
    options = "--model", STORED / "velo-triplet", "--out", tmp_path, "--set", "hardware.part=mine-1"
    assert "size of mine-1 is not known" in cli("convert", *options, "--backend", "rtl").stderr
    assert "{mine-1}" in (tmp_path / "rtl/vivado/triplets.tcl").read_text()
    assert "hardware.totals.family" in cli("synth", *options, status=2).stderr
    assert "%" not in cli("synth", *options, "--set", "hardware.totals.family=xc7").stdout
    assert (
        "1,000 (25.0%)" in cli("synth", *options, "--set", "hardware.totals={family: xc7, lut: 4000}").stdout
    )
    assert json.loads((tmp_path / "synth.json").read_text())["totals"] == {"family": "xc7", "lut": 4000}
    small = "--set", "hardware.totals.lut=10", "--set", "hardware.lanes=5"
    assert "mine-1 has 10." in cli("convert", *options, "--backend", "rtl", *small, status=2).stderr


def test_a_budget_needs_totals_and_a_transformer_does_not():
    with pytest.raises(InputError, match=r"Set `hardware\.totals\.ff`"):
        Budget(0.5, 0.01).check_before_training(Design(hardware={"part": "mine-1", "totals": {"lut": 9000}}))
    model = load_model("redvid-encreg").with_settings({"hardware.part": "mine-1"})
    kernel = figures.cores_of(model)[0].estimate(None)["kernel"]
    assert kernel["memory"]["bram"] > 0 and kernel["memory"]["bram_share"] is None


def test_the_memories_and_multipliers_of_the_7_series_are_counted_and_timed(tmp_path):
    (tmp_path / "top.v").write_text("""
        module top(input clk, input [8:0] at, input [15:0] a, output reg [31:0] product);
            reg [15:0] shallow[0:63], deep[0:511], found;
            reg [5:0] wanted;
            always @(posedge clk) begin
                shallow[at[5:0]] <= a; deep[at] <= a;
                wanted <= wanted + 1; found <= deep[~at];
                product <= shallow[wanted ^ at[8:3]] * found;
            end
        endmodule""")
    mapped = map_verilog(tmp_path, "read_verilog top.v", "top", "xc7", dsp=True)
    used = area(mapped.cells["top"])
    assert (used["dsp"], used["bram"]) == (1, 0.5) and used["lut"] >= 4 * 16 / 3
    assert mapped.delay_ns > 2.4  # what block RAM alone takes to answer
