"""Every command that a page shows is run, in its order, in a folder of its own.

So that it is quick, the shipped models are tiny ones and each config is shrunk. Yosys,
DPC++, nextpnr and the vendor's tools have stand-ins; other tests run the first three.
`make` and `pip` only say what they would do.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from pages import FIGURE
from stand_ins import NEXTPNR, StandIns, mapped_core
from support import ROOT, cli, simulated
from test_own_network import Theirs, saved
from tiny import NAMES, STORED, shrunk
from torch_geometric.data import Data

import trackfpga
from trackfpga import config
from trackfpga.config import Simulation, loading, methods
from trackfpga.core.plugins import PLUGINS
from trackfpga.detectors import registry
from trackfpga.detectors.panda.simulator import simulate_to_root
from trackfpga.detectors.trackml.simulator import toy_trackml
from trackfpga.detectors.velo.simulator import toy_velo
from trackfpga.hardware import figures
from trackfpga.hardware.yosys import map_core
from trackfpga.nn import model
from trackfpga.workflow.studies import budget

pytestmark = pytest.mark.usefixtures("quick_figures")
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:`((?:\w+/)?\w+\.\w+)`:\n\n)?```(sh|python|yaml|verilog|csv)\n(.*?)```", re.DOTALL)
SLOW = ("firmware", "studies", "tracklets", "trigger", "trackml", "routing", "transformers", "velo", "acts")
SLOW += ("tutorial",)
TRAINED = ("panda-thesis", "panda-trigger")
"""Their pages train them again and get the same firmware, which is then compiled only once."""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The files that the pages expect their readers to have."""
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("trackml", "velo", "graphs"):
        (folder / name).mkdir()
    shutil.copytree(ROOT / "configs", folder / "configs")
    simulate_to_root(Simulation(events=12), 1, folder / "run")
    for number, hits in toy_trackml(4, seed=1).groupby("event_id"):
        hits.drop(columns="event_id").to_csv(folder / f"trackml/event00000100{number}-hits.csv")
        saved(folder / f"graphs/{number}.npz", graph())
    velo = toy_velo(4, seed=1).query("particle_id < 25")  # an exhaustive search grows with their cube
    for number, hits in velo.groupby("event_id"):
        hits = hits.assign(hit_id=range(len(hits)))
        particles = [[own.hit_id.tolist()] for particle, own in hits.groupby("particle_id") if particle >= 0]
        event = hits[["x", "y", "z"]].to_dict("list") | {
            "module_prefix_sum": np.searchsorted(hits.module, range(53)).tolist()
        }
        event["montecarlo"] = {"description": ["hits"], "particles": particles}
        (folder / f"velo/velo_event_{number}.json").write_text(json.dumps(event))
    for name in NAMES:
        if name in TRAINED:
            with trackfpga.RunFolder(folder.parent / name) as run:
                own = trackfpga.Run(shrunk(config.load_config(ROOT / f"configs/{name}.yaml")), run).model
        else:
            own = STORED / "format-1" / name / "model"
        shutil.copytree(own, folder / "shipped" / name)
    for name in ("trackml-full", "panda-online", "redvid-helical"):  # no tiny one is stored
        shutil.copytree(model.SHIPPED / name, folder / "shipped" / name)
    return folder


def graph():
    torch.manual_seed(0)
    return Data(x=torch.randn(9, 3), edge_index=torch.randint(9, (2, 30)), edge_attr=torch.randn(30, 2))


@pytest.fixture
def small_world(inputs, tmp_path, monkeypatch, program, opencl):
    def load_config(*arguments):
        settings = loading.load_config(*arguments)
        if settings.name == "own-network":
            settings = config.override(settings, {"quantization.bits": 5})
        return settings if settings.name in ("telescope", "cut") else shrunk(settings)

    monkeypatch.setattr(config, "load_config", load_config)
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    monkeypatch.setattr(model, "SHIPPED", inputs / "shipped")
    monkeypatch.setattr(figures, "map_core", mapped_core)
    monkeypatch.setattr(registry, "_KNOWN", dict(registry._KNOWN))
    monkeypatch.setattr(methods, "_REGISTERED", {})
    monkeypatch.setattr(budget, "MOST_LANES", 2)
    monkeypatch.setattr(budget, "SIMULATED_EVENTS", 50)
    monkeypatch.setenv(PLUGINS, "")
    tools = StandIns(tmp_path / "tools", program("tclsh"))
    for name in ("vivado", "vivado_hls", "vitis_hls"):
        tools.install(name)
    tools.install("icpx", f'shift; exec g++ -std=c++17 -I {shlex.quote(str(ROOT / "tests/include"))} "$@"')
    tools.install("nextpnr-ecp5", NEXTPNR)
    tools.install("ecppack", 'touch "$3"')
    monkeypatch.setenv("PATH", tools.path)
    program("verilator")


def run_line(words, folder):
    if words[0] == "trackfpga":
        return cli(*words[1:])
    if words[0] == "python":  # the figures' script: with all of them kept, it only writes the pages
        (kept := folder / "figures").mkdir()
        for name, text in [
            ("picture", ""),
            *FIGURE.findall("".join(page.read_text("utf-8") for page in PAGES)),
        ]:
            (kept / f"{name}.md").write_text(text)
        words = [
            sys.executable,
            *words[1:],
            "--out",
            kept,
            "--docs",
            shutil.copytree(ROOT / "docs", folder / "docs"),
        ]
    elif words[0] == "pip":
        words = [sys.executable, "-m", *words, "--dry-run", "--no-index", "--no-deps", "--no-build-isolation"]
    elif words[0] == "make":
        words = [*words, "--dry-run"]
    return subprocess.run(words, cwd=None if words[0] == "cmp" else ROOT, check=True)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.slow] * (page.stem in SLOW))
        for page in PAGES
        if BLOCK.search(page.read_text("utf-8"))
    ],
)
def test_the_page_runs(page, small_world, tmp_path):
    if page.stem == "acts":
        pytest.importorskip("acts")
        from acts_samples import write_sample

        write_sample("telescope", tmp_path / "work/acts-output", events=20, particles=10)
    for file, language, text in BLOCK.findall(page.read_text("utf-8")):
        if file:
            (tmp_path / "work" / file).parent.mkdir(exist_ok=True)
            (tmp_path / "work" / file).write_text(text)
        elif language == "python":
            exec(text, {"module": Theirs(), "graphs": [graph()]})
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                run_line(shlex.split(line, comments=True), tmp_path)
    if page.stem == "routing":  # programs on PATH come before the wheel
        assert json.loads((tmp_path / "work/routed/synth.json").read_text())["tool_version"] == "stand-in"
    if page.stem == "own-detector":
        telescope = trackfpga.load_model("runs/telescope")
        report = (tmp_path / "work/runs/telescope/report/report.html").read_text()
        assert not re.findall("TrackML|PANDA|thesis|49 nodes", re.sub(r"base64,[^\"]+", "", report))
        assert 0.005 < pd.read_csv("fits.csv").tx.std() < 0.02  # 0.1 cm from plane to plane
        assert (
            trackfpga.evaluate(telescope, simulated(telescope, 100))["fixed"]["tracks"]["efficiency"] > 0.85
        )
    if page.stem == "own-method":
        cut = trackfpga.load_model("runs/cut")
        assert trackfpga.evaluate(cut, simulated(cut, 20))["fixed"]["edges"]["auc"] > 0.8
        assert trackfpga.verify("runs/cut/rtl")["compared"] > 100
        synth = json.loads((tmp_path / "work/runs/cut/synth.json").read_text())
        assert (synth["latency_cycles"], synth["interval_cycles"]) == (3, 1)
        mapped = map_core(tmp_path / "work/runs/cut/rtl", "cut", "xcup", dsp=False)  # it has no lane
        assert 16 < mapped["lut"] < 200 and 1 < mapped["delay_ns"] < 3.4
        core = tmp_path / "work/runs/cut/rtl/src/cut_core.v"
        core.write_text(core.read_text().replace(" - ", " + "))
        assert "gives the logit" in cli("verify", "runs/cut", status=1).stderr
