import os
import re
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, cli

from trackfpga import load_config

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
    assert (tmp_path / "out.csv").exists() and load_config(tmp_path / "trackfpga.yaml").name == "quickstart"


@pytest.mark.parametrize("name", STARTERS)
def test_init_writes_its_starter_and_each_comment_holds_the_default(tmp_path, name):
    cli("init", path := tmp_path / "mine.yaml", "--like", name)
    assert load_config(path) == load_config(ROOT / f"configs/{name}.yaml")
    lines = path.read_text().splitlines()[1:]
    assert (
        "exists already" in cli("init", path, status=2).stderr and sum("## " in line for line in lines) > 50
    )
    path.write_text("\n".join(line.replace("# ", "", 1) for line in lines if "## " not in line))
    assert load_config(path) == load_config(ROOT / f"configs/{name}.yaml")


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
