import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from stand_ins import COSIM, HLS_XML, UTILIZATION, StandIns
from support import cli

from trackfpga.config import override
from trackfpga.hardware.vendor.flows import COMMANDS

TINY = {"max_nodes": 6, "max_edges": 8, "lanes": 1, "test_graphs": 2}
CONTRACT = {"part", "top", "sources", "latency_cycles", "interval_cycles", "lut", "ff", "dsp", "bram"}
CONTRACT |= {"delay_ns", "compared", "mismatches", "evidence"}
HLS_STEPS = ["csim_design", "csynth_design", "cosim_design", "export_design"]


@pytest.fixture(scope="module")
def model(small_model):
    return small_model.with_settings({f"hardware.{key}": value for key, value in TINY.items()})


@pytest.fixture(scope="module")
def converted(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendor")
    model.save(folder / "model")
    cli("convert", "--model", folder, "--out", folder)
    return folder


@pytest.fixture
def out(converted, tmp_path):
    return shutil.copytree(converted, tmp_path / "my run $x [exit 7]")


@pytest.fixture
def tools(program, tmp_path, monkeypatch):
    stand_ins = StandIns(tmp_path / "tools", program("tclsh"))
    monkeypatch.setenv("PATH", stand_ins.path)
    return stand_ins


@pytest.fixture
def hanging(tools):
    """Install a tool that hangs, with a child that ignores SIGTERM. Gives a pipe that the child holds."""
    os.mkfifo(tools.folder / "pipe")
    pipe = os.open(tools.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    child = f"(trap '' TERM INT; echo alive; exec sleep 300) > {shlex.quote(str(tools.folder / 'pipe'))} &"
    tools.install("vivado_hls", f"{child}\necho thinking\nsleep 300")
    yield pipe
    os.close(pipe)


def next_from(pipe):
    """Wait for text, or for b"" when the last writer has died."""
    assert select.select([pipe], [], [], 120)[0]
    return os.read(pipe, 100)


def arguments(out, tool, *settings):
    return ["synth", "--model", out, "--out", out, "--tool", tool, *(f"--set=hardware.{s}" for s in settings)]


def synth(out, tool, *settings, status=0):
    result = cli(*arguments(out, tool, *settings), status=status)
    assert (out / "synth.json").exists() == (status == 0)
    return result


def figures(out):
    return json.loads((out / "synth.json").read_text())


def called(log):
    return re.findall(r"^called (\w+)", log, re.MULTILINE)


def named_log(result):
    return Path(re.search(r"The log is (.*)\.$", result.stderr)[1]).read_text()


@pytest.mark.parametrize(
    ("tool", "call"),
    [
        ("vivado-hls", "vivado_hls -f build_prj.tcl"),
        ("vitis-hls", "vitis_hls -f build_prj.tcl"),
        ("vitis-hls", "vitis-run --mode hls --tcl build_prj.tcl"),
        ("vivado", "vivado -mode batch -source segment1.tcl"),
    ],
)
def test_each_executable_gets_its_arguments_and_runs_once(out, tools, tool, call):
    tools.install(call.split()[0])
    result = synth(out, tool)
    found = figures(out)
    assert found["tool"] == tool and found.keys() >= CONTRACT and found["cores"][0].keys() >= CONTRACT
    assert found["sources"] and all((out / name).is_file() for name in found["sources"])
    log = (out / f"synth-{tool}/segment1/tool.log").read_text()
    assert called(log) and log in result.stderr
    assert f"synth-{tool}: up to date" in synth(out, tool).stderr
    assert tools.calls == [call]


def test_hls_cores_are_summed_and_labelled_as_estimates(model, tools, tmp_path):
    design = override(model.design, {"graphs.segments": [[1, 8], [8, 16]]})
    two = replace(model, design=design, segments=dict.fromkeys((1, 2), model.segments[1]))
    two.save(tmp_path / "model")
    tools.install("vitis_hls")
    table = synth(tmp_path, "vitis-hls").stdout
    found = figures(tmp_path)
    assert (found["lut"], found["bram"], found["latency_cycles"], found["compared"]) == (2222, 3, 44, None)
    assert [core["lut"] for core in found["cores"]] == [1111, 1111]
    assert set(found["evidence"].values()) == {"hls-estimate"}
    assert re.search(r"LUTs .* 1,111 .* 2,222 .* hls-estimate", table)


@pytest.mark.parametrize(
    ("report", "expected"),
    [("vivado_hls_csynth.xml", (10, 2532, 73)), ("vitis_2022.2_undef_csynth.rpt", (None, 29640, 544))],
)
def test_real_hls_reports_reach_the_result(out, tools, shared, report, expected):
    (tools.folder / "csynth.xml").unlink()
    shutil.copyfile(shared / "data/reports" / report, tools.folder / f"csynth{Path(report).suffix}")
    tools.install("vivado_hls")
    synth(out, "vivado-hls")
    found = figures(out)
    assert (found["latency_cycles"], found["lut"], found["dsp"]) == expected
    assert ("latency_cycles" in found["evidence"]) == (expected[0] is not None)


def test_real_vivado_reports_join_the_simulated_cycles(out, tools, shared):
    for real, name in (("util", "utilization"), ("timing", "timing")):
        shutil.copyfile(
            shared / f"data/reports/vivado_2025.1_post_route_{real}.rpt", tools.folder / f"{name}.rpt"
        )
    tools.install("vivado")
    assert "misses hold timing by 0.267 ns" in synth(out, "vivado").stderr
    found = figures(out)
    assert (found["lut"], found["delay_ns"], found["routed"], found["interval_cycles"]) == (
        5804,
        3.658,
        True,
        8,
    )
    assert (found["evidence"]["lut"], found["evidence"]["interval_cycles"]) == (
        "vendor-implementation",
        "rtl-simulation",
    )


@pytest.mark.parametrize(
    ("switch", "steps"),
    [
        ("csim=true", [0, 1]),
        ("csim=false", [1]),
        ("synth=false", [0]),
        ("cosim=true", [0, 1, 2]),
        ("export=true", [0, 1, 3]),
    ],
)
def test_each_hls_switch_changes_the_steps(out, tools, switch, steps):
    tools.install("vivado_hls")
    log = synth(out, "vivado-hls", f"vendor.{switch}").stderr
    assert [name for name in called(log) if name in HLS_STEPS] == [HLS_STEPS[step] for step in steps]
    found = figures(out)
    assert (found["lut"] is not None, found["mismatches"] == 0) == (1 in steps, 2 in steps)
    assert (out / "synth-vivado-hls/segment1/impl/ip/ip.zip").exists() == (3 in steps)


def test_a_design_that_is_only_synthesised_is_not_called_routed(out, tools):
    (tools.folder / "utilization.rpt").write_text(UTILIZATION.replace("Routed", "Synthesized"))
    tools.install("vivado")
    assert "was not routed" in synth(out, "vivado", status=1).stderr
    result = synth(out, "vivado", "vendor.implement=false", "clock_ns=2.5")
    assert "synth_design" in called(result.stderr) and "route_design" not in called(result.stderr)
    assert figures(out)["routed"] is False and "not routed" in result.stdout
    assert "-period 2.5 [get_ports aclk]" in (out / "rtl/vivado/clock.xdc").read_text()


@pytest.mark.parametrize(
    ("script", "expected", "report"),
    [
        (
            "hls/segment1/build_prj.tcl",
            "create_clock -period 4.0",
            "segment1_prj/solution1/syn/report/segment1_csynth.xml",
        ),
        (
            "rtl/vivado/segment1.tcl",
            "synth_design -mode out_of_context -top segment1_core",
            "segment1/timing.rpt",
        ),
    ],
)
def test_a_moved_script_runs_in_tclsh_from_anywhere(out, tools, tmp_path, script, expected, report):
    done = subprocess.run([*tools.tclsh, out / script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert expected in done.stdout and "xczu11eg-ffvc1760-2-e" in done.stdout
    assert ((out / script).parent / report).is_file()


@pytest.mark.parametrize("tool", COMMANDS)
def test_without_the_tool_the_project_is_ready_and_no_result_remains(out, tools, tool):
    backend = "rtl" if tool == "vivado" else "hls"
    shutil.rmtree(out / backend)
    (out / "synth.json").write_text('{"format_version": 1, "evidence": {"lut": "yosys"}}')
    message = synth(out, tool, status=3).stderr
    assert all(f"`{name}`" in message for name in COMMANDS[tool])
    script, folder = re.search(r"(\w+\.tcl)` in its folder (\w+)", message).groups()
    assert str(out / backend) in message and (out / backend / folder / script).is_file()


def test_another_tool_keeps_the_earlier_result_in_its_stage(out, tools):
    tools.install("vivado_hls")
    synth(out, "vivado-hls")
    synth(out, "vitis-hls", status=3)
    assert json.loads((out / "synth-vivado-hls/synth.json").read_text())["lut"] == 1111


@pytest.mark.parametrize(("tool", "backend"), [("yosys", "hls"), ("vivado", "hls"), ("vitis-hls", "rtl")])
def test_a_tool_with_the_wrong_back_end_is_refused(tmp_path, tool, backend):
    command = "synth", "--model", "panda-thesis", "--out", tmp_path, "--tool", tool, "--backend", backend
    assert f"not {backend}" in cli(*command, status=2).stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["hls.solution=6", "max_edges=2000"], "unrolls to"),
        (["vendor.max_unrolled_products=10"], "unrolls to"),
        (["max_nodes=1024", "max_edges=3072"], "The port `edge_index` of segment1 has 67,584 bits"),
        (["vendor.synth=false", "vendor.cosim=true"], "with `synth` off"),
    ],
)
def test_a_hopeless_run_is_refused_before_launch(out, tools, settings, cause):
    tools.install("vivado_hls")
    assert cause in synth(out, "vivado-hls", *settings, status=2).stderr
    assert tools.calls == []


def test_a_space_in_the_temporary_folder_is_refused_before_launch(out, tools, monkeypatch):
    tools.install("vivado_hls")
    monkeypatch.setattr(tempfile, "tempdir", str(out))
    assert "Set TMPDIR" in synth(out, "vivado-hls", status=2).stderr
    assert tools.calls == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("echo started, 0 errors; echo ERROR: no licence >&2; exit 4", "status 4: ERROR: no licence"),
        ("echo started; kill -9 $$", "killed by signal 9"),
        ("echo started", "left no segment1_csynth.xml"),
    ],
)
def test_a_tool_that_fails_names_its_log_and_no_old_report_hides_it(out, tools, body, cause):
    subprocess.run([*tools.tclsh, out / "hls/segment1/build_prj.tcl"], check=True, capture_output=True)
    tools.install("vivado_hls", body)
    result = synth(out, "vivado-hls", status=1)
    assert cause in result.stderr and "started" in named_log(result)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("fail-csim_design", "", "ERROR: csim_design went wrong"),
        ("csynth.xml", HLS_XML[:-20], "cut short"),
        ("cosim.rpt", COSIM.replace("Pass", "Fail"), "does not say that co-simulation passed"),
    ],
    ids=["csim", "cut report", "cosim"],
)
def test_a_step_that_goes_wrong_fails_the_run(out, tools, file, text, cause):
    (tools.folder / file).write_text(text)
    tools.install("vivado_hls")
    result = synth(out, "vivado-hls", "vendor.cosim=true", status=1)
    assert cause in result.stderr and "csim_design" in named_log(result)


def test_a_hanging_tool_is_ended_with_its_children_at_the_limit(out, hanging):
    result = synth(out, "vivado-hls", "vendor.time_limit_minutes=0.04", status=1)
    assert "time limit of 0.04 minutes" in result.stderr and "thinking" in named_log(result)
    assert (next_from(hanging), next_from(hanging)) == (b"alive\n", b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_tool_with_its_children(out, hanging, number):
    # A shell's background jobs inherit an ignored SIGINT.
    main = "import signal as s, trackfpga.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    command = [sys.executable, "-c", main, *arguments(out, "vivado-hls", "vendor.time_limit_minutes=2")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "thinking\n" in process.stderr  # the log arrives while the tool runs
        assert next_from(hanging) == b"alive\n"
        process.send_signal(number)
        assert "time limit" not in process.stderr.read() and process.wait() != 0
    assert next_from(hanging) == b""
    assert not (out / "synth.json").exists()
    assert [log.read_text() for log in out.glob("logs/*/segment1/tool.log")] == ["thinking\n"]
