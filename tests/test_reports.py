import contextlib
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_ins import COSIM, HLS_XML, REPORTS, TIMING, UTILIZATION
from support import cli

from trackfpga import InputError
from trackfpga.hardware.vendor.reports import read_report

KEYS = ("latency_cycles", "interval_cycles", "lut", "ff", "dsp", "bram", "delay_ns")
REAL = {
    "vivado_hls_csynth.xml": (10, 8, 2532, 7969, 73, 0, 4.049),
    "vivado_hls_csynth.rpt": (10, 8, 2532, 7969, 73, 0, 4.049),
    "vitis_2024.2_csynth.xml": (794, 795, 330, 174, 1, 1, 2.474),
    "vitis_2022.2_undef_csynth.xml": (None, None, 29640, 28691, 544, 16, 6.344),
    "vitis_2022.2_undef_csynth.rpt": (None, None, 29640, 28691, 544, 16, 6.344),
    "vivado_synth_util.rpt": (None, None, 1526, 2428, 66, 0, None),
    "vivado_2025.1_post_route_util.rpt": (None, None, 5804, 3420, 80, 0, None),
    "vivado_2025.1_post_route_timing.rpt": (None, None, None, None, None, None, 3.658),
}
MADE_UP = {
    "csynth.xml": (44, 22, 1111, 2222, 7, 1.5, 3.125),
    "utilization.rpt": (None, None, 3333, 4444, 5, 2.5, None),
    "timing.rpt": (None, None, None, None, None, None, 4.125),
    "top_cosim.rpt": (35, 13, None, None, None, None, None),
    "summary_csynth.rpt": (58, 19, 1234, 567, 0, 1.5, None),
    "hierarchy.rpt": (None, None, 700, 800, 9, 3.5, None),
    "versal.rpt": (None, None, 3333, 4444, 5, 2.5, None),
}
SUMMARY = """
================================================================
== Synthesis Summary Report of 'top'
================================================================
+ General Information:
    * Version:        2023.2 (Build 1)
    * Target device:  some-part

+ Performance & Resource Estimates:

    PS: '+' for module; 'o' for loop; '*' for dataflow
    +--------+------+---------+--------+----------+---------+-------+----+----------+----------+
    | Modules|      | Latency | Latency| Iteration|         |       |    |          |          |
    | & Loops| Slack| (cycles)|  (ns)  |  Latency | Interval|  BRAM | DSP|    FF    |    LUT   |
    +--------+------+---------+--------+----------+---------+-------+----+----------+----------+
    |+ top*  | -0.25|       58| 232.000|         -|       19| 3 (1%)|   -| 567 (~0%)| 1234 (2%)|
    | + inner|  0.10|       12|  48.000|         -|       12|      -|   -|  10 (~0%)|  20 (~0%)|
    |  o Rows|  2.92|       10|  40.000|         2|        1|      -|   -|         -|         -|
    +--------+------+---------+--------+----------+---------+-------+----+----------+----------+
"""
HIERARCHY = f"""{UTILIZATION.partition("1. CLB Logic")[0]}1. Utilization by Hierarchy

1. Utilization by Hierarchy
---------------------------

+----------+--------+------------+-----+--------+--------+--------------+
| Instance | Module | Total LUTs | FFs | RAMB36 | RAMB18 | DSP48 Blocks |
+----------+--------+------------+-----+--------+--------+--------------+
| top      |  (top) | 700(0.26%) | 800 |      2 |      3 |            9 |
|   inner  |  inner | 600(0.22%) | 500 |      1 |      0 |            4 |
+----------+--------+------------+-----+--------+--------+--------------+
* Note: a remark may follow the table.
"""
TEXTS = REPORTS | {
    "top_cosim.rpt": COSIM,
    "summary_csynth.rpt": SUMMARY,
    "hierarchy.rpt": HIERARCHY,
    "versal.rpt": UTILIZATION.replace("CLB Registers", "Registers    ").replace("DSPs      ", "DSP Slices"),
}


@pytest.fixture(params=REAL | MADE_UP)
def report(request, tmp_path):
    """A copy of a report, real or made up."""
    name = request.param
    text = TEXTS.get(name) or (request.getfixturevalue("shared") / "data/reports" / name).read_text()
    (tmp_path / name).write_text(text)
    return tmp_path / name


def read_text(tmp_path, text):
    (tmp_path / "report").write_text(text)
    return read_report(tmp_path / "report")


def test_info_gives_the_known_figures_and_null_for_the_rest(report):
    info = json.loads(cli("info", report).stdout)
    expected = dict(zip(KEYS, (REAL | MADE_UP)[report.name], strict=True))
    assert {key: info[key] for key in KEYS} == expected
    sources = {"csynth": "hls-estimate", "cosim": "rtl-simulation"}
    source = sources.get(report.stem.split("_")[-1], "vendor-implementation")
    assert info["evidence"] == {key: source for key, value in expected.items() if value is not None}
    assert info["top"] and (info["part"] or "cosim" in report.name)
    assert info["sources"] is info["compared"] is info["mismatches"] is None


def test_every_real_report_is_covered_and_both_forms_of_one_agree(shared):
    folder = shared / "data/reports"
    assert {path.name for path in folder.iterdir()} == set(REAL)
    for text in folder.glob("*_csynth.rpt"):
        assert read_report(text) == read_report(text.with_suffix(".xml"))


def test_the_state_and_the_slacks_are_told(shared):
    timing = read_report(shared / "data/reports/vivado_2025.1_post_route_timing.rpt")
    assert (timing["clock_ns"], timing["setup_slack_ns"], timing["hold_slack_ns"]) == (5, 0.822, -0.267)
    assert timing["routed"] is True
    assert read_report(shared / "data/reports/vivado_synth_util.rpt")["routed"] is False


def test_a_report_from_windows_reads_the_same(report):
    expected = read_report(report)
    report.write_bytes(b"\xef\xbb\xbf" + report.read_bytes().replace(b"\n", b"\r\n"))
    assert read_report(report) == expected


def test_a_report_cut_anywhere_is_an_error(report):
    whole = report.read_bytes()
    end = len(whole.partition(b"* Note: a remark")[0].rstrip())
    line_ends = [place + 1 for place in range(end) if whole[place] == ord("\n")]
    for cut in {*line_ends, *random.Random(0).sample(range(end), 150), *range(end - 100, end), 0}:
        report.write_bytes(whole[:cut])
        with pytest.raises(InputError, match="cut short"):
            read_report(report)


def test_a_report_whose_white_space_was_trimmed_or_padded_is_whole(report):
    expected = read_report(report)
    text = report.read_text()
    for changed in (text.rstrip() + "\n", text.rstrip(), text.replace("\n", " \n")):
        report.write_text(changed)
        assert read_report(report) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("| Command : report_power\n\nPower Report\n", "comes from report_power"),
        ("Some notes", "its title"),
        ("Copyright me\n", "its title"),
        ("| a | b |\n", "its title"),
        ('<?xml version="1.0"?><project/>', "its title"),
        (HLS_XML.replace("<Part>some-part</Part>", ""), "Part"),
        (HLS_XML.replace("</FF>", ""), "not well formed"),
        (UTILIZATION.replace("CLB LUTs*", "Cells    "), "count of LUT"),
        (HIERARCHY.replace("FFs", "Reg"), "count of FFs"),
        (SUMMARY.replace("Interval", "      II"), "Interval"),
    ],
    ids=range(10),
)
def test_a_whole_file_is_never_called_cut_short(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"is not a known report: .*{cause}"):
        read_text(tmp_path, text)


def test_a_timing_report_without_paths_or_hold_gives_what_it_has(tmp_path):
    command = "| Command : report_timing_summary -no_detailed_paths -delay_type max\n"
    found = read_text(tmp_path, command + TIMING.partition("| Timing Details")[0].replace("WHS", "WPWS"))
    assert (found["setup_slack_ns"], found["hold_slack_ns"], found["delay_ns"]) == (-0.25, None, None)


@pytest.mark.parametrize(("status", "passed"), [("Pass", True), ("Fail", False), ("  NA", None)])
def test_a_cosimulation_tells_whether_it_passed(tmp_path, status, passed):
    assert read_text(tmp_path, COSIM.replace("Pass", status))["passed"] is passed


def test_info_names_a_missing_or_foreign_report(tmp_path):
    assert "gone.rpt: No such file" in cli("info", tmp_path / "gone.rpt", status=2).stderr
    (tmp_path / "other.xml").write_text("<html></html>")
    assert "not a known report" in cli("info", tmp_path / "other.xml", status=2).stderr


@pytest.mark.parametrize(("changed", "cause"), [("", "count of LUT"), ("<LUT>many</LUT>", "'many'")])
def test_a_changed_layout_is_an_error_and_not_zero(tmp_path, changed, cause):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path, HLS_XML.replace("<LUT>1111</LUT>", changed))


def test_a_design_without_a_clock_has_no_delay(tmp_path):
    head = TIMING.partition("     -0.250")[0]
    found = read_text(tmp_path, f"{head}  NA  NA  NA  NA  NA\n\n| Intra Clock Table\n\n| Timing Details\n\n")
    assert found["delay_ns"] is found["setup_slack_ns"] is found["clock_ns"] is None


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.integers(0, 10**7), min_size=4, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
    st.floats(0, 0.999),
)
def test_any_figures_read_back_and_a_cut_report_never_gives_others(tmp_path_factory, numbers, newline, share):
    (lut, ff, dsp, blocks), folder = numbers, tmp_path_factory.mktemp("report")
    used = (
        f"<Resources><BRAM_18K>{blocks}</BRAM_18K><DSP>{dsp}</DSP><FF>{ff}</FF><LUT>{lut}</LUT></Resources>"
    )
    rows = {"| 3333 |": lut, "| 4444 |": ff, "|    5 |": dsp, "|  2.5 |": blocks / 2}
    reports = {
        "top_csynth.xml": re.sub(r"<Resources>.*</Resources>", used, HLS_XML),
        "utilization.rpt": re.sub(
            "|".join(map(re.escape, rows)), lambda cell: f"| {rows[cell[0]]} |", UTILIZATION
        ),
    }
    for name, text in reports.items():
        (folder / name).write_text(text, newline=newline)
        whole = read_report(folder / name)
        assert [whole[key] for key in ("lut", "ff", "dsp", "bram")] == [lut, ff, dsp, blocks / 2]
        (folder / name).write_text(text[: int(share * len(text))], newline=newline)
        with contextlib.suppress(InputError):
            assert read_report(folder / name) == whole
