import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import PackageNotFoundError, version

import pytest
import yaml
from packaging.requirements import Requirement
from support import ROOT, cli

from trackfpga import load_config
from trackfpga.config import override
from trackfpga.hardware.scorer.rtl import network_lane
from trackfpga.workflow import folder

STARTERS = sorted(path.stem for path in ROOT.glob("configs/*.yaml"))


def test_the_wheel_holds_every_file_and_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    sources = {
        path.relative_to(ROOT / "src") for path in ROOT.glob("src/trackfpga/**/*.*") if path.suffix != ".pyc"
    }
    assert [path for path in sources if not (site / path).exists()] == []
    code = f"""
import trackfpga.cli
assert trackfpga.__file__.startswith({str(site)!r})
commands = (
    "init; simulate --detector redvid -o run --events 2; track --model redvid-encreg run.csv -o "
    "out.csv"
)
for command in commands.split(";"):
    trackfpga.cli.main(command.split(), standalone_mode=False)
"""
    subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, check=True, env=os.environ | {"PYTHONPATH": str(site)}
    )
    assert (tmp_path / "out.csv").exists()
    assert load_config(tmp_path / "trackfpga.yaml") == override(starter("quickstart"), {"name": "trackfpga"})


def starter(name):
    return override(
        load_config(ROOT / f"configs/{name}.yaml"),
        {"name": "mine", "training.event_ranges": None, "targets": {}},
    )


@pytest.mark.parametrize("name", STARTERS)
def test_init_writes_about_thirty_lines_with_the_data_first(tmp_path, name):
    cli("init", path := tmp_path / "mine.yaml", "--like", name)
    text = path.read_text()
    assert load_config(path) == starter(name)
    assert len(text.splitlines()) <= 35 and next(iter(yaml.safe_load(text))) == "data"
    assert "targets" not in text and "event_ranges" not in text
    assert "exists already" in cli("init", path, status=2).stderr


@pytest.mark.parametrize("name", STARTERS)
def test_the_full_starter_explains_each_key_and_each_comment_holds_the_default(tmp_path, name):
    cli("init", path := tmp_path / "mine.yaml", "--like", name, "--full")
    assert load_config(path) == starter(name)
    lines = path.read_text().splitlines()[1:]
    assert sum("## " in line for line in lines) > 50 and "targets:" not in lines
    path.write_text("\n".join(line.replace("# ", "", 1) for line in lines if "## " not in line))
    assert load_config(path) == starter(name)


@pytest.mark.parametrize(
    ("extra", "package", "command"),
    [
        ("onnx", "onnxruntime", "convert --model redvid-encreg --backend onnx --out out"),
        (
            "opencl",
            "pyopencl",
            "convert --model trackml-gnn --backend opencl --out out --set hardware.test_graphs=1",
        ),
        ("tune", "optuna", "tune trackfpga.yaml"),
    ],
)
def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, extra, package, command):
    monkeypatch.chdir(tmp_path)
    cli("init")
    for name in [
        name
        for name in sys.modules
        if re.match(rf"trackfpga\.(methods\.\w+\.{extra}|workflow\.studies)", name)
    ]:
        parent, _, last = name.rpartition(".")
        monkeypatch.delattr(sys.modules.get(parent), last, raising=False)
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    assert f"pip install 'trackfpga[{extra}]'" in cli(*command.split(), status=3).stderr


def test_the_requirements_can_be_met_with_numpy_2_and_on_arm():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    required = {own.name: own for own in map(Requirement, listed)}
    assert "2.6.2" not in required["awkward"].specifier and "2.6.3" in required["awkward"].specifier
    for machine, wanted in (("x86_64", True), ("aarch64", False)):
        assert (
            required["alkaid"].marker.evaluate({"sys_platform": "linux", "platform_machine": machine})
            == wanted
        )


def test_without_alkaid_only_rtl_is_missing(tmp_path, monkeypatch):
    def installed(package):
        if package == "alkaid":
            raise PackageNotFoundError(package)
        return version(package)

    monkeypatch.setattr(folder, "version", installed)
    monkeypatch.setitem(sys.modules, "alkaid.cmvm", None)
    cli(
        "preprocess",
        ROOT / "configs/quickstart.yaml",
        "--out",
        tmp_path / "run",
        "--set",
        "simulation.events=20",
    )
    command = "convert", "--model", ROOT / "tests/stored/format-1/velo-triplet", "--backend", "rtl"
    network_lane.cache_clear()
    assert "pip install 'alkaid" in cli(*command, "--out", tmp_path / "rtl", status=3).stderr


def test_the_core_imports_no_extra():
    code = (
        "import sys, trackfpga.workflow, trackfpga.methods.transformer.method, "
        "trackfpga.workflow.studies.scanning; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout.split()
    assert not {
        "optuna",
        "onnx",
        "onnxruntime",
        "pyopencl",
        "distributed",
        "torch_geometric",
        "hls4ml",
    } & set(loaded)
