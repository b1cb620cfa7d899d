"""A method from a plug-in, and caches that notice what is planted in it."""

import json
import re

import pytest
from support import cli

from trackfpga import InputError, load_config, load_model
from trackfpga.config import methods
from trackfpga.core import plugins, sources
from trackfpga.detectors import registry

pytestmark = pytest.mark.usefixtures("quick_figures")
DETECTOR = """
import numpy as np
import pandas as pd
import trackfpga


class Planes(trackfpga.Detector):
    name = "planes"
    columns = ("plane", "x")
    methods = ()

    def simulate(self, config):
        event, particle, plane = np.mgrid[: config.simulation.events, :3, :4].reshape(3, -1)
        x = particle + np.random.default_rng(config.seed).normal(0, 0.05, len(plane))
        hits = pd.DataFrame({"event_id": event, "plane": plane, "x": x, "particle_id": particle})
        return hits.assign(hit_id=hits.groupby("event_id").cumcount())


trackfpga.register_detector(Planes())
"""
METHOD = """
from pathlib import Path

import numpy as np
import trackfpga
from trackfpga.hardware.backends import Backend
from trackfpga.hardware.cost_model import estimated
from trackfpga.methods.interaction.edges import Edges

MAX_STEP = 1.5


class Pairs(Edges):
    def graphs(self, hits, design):
        rows = hits[["event_id", "plane", "x"]].assign(row=np.arange(len(hits)))
        pairs = rows.merge(rows.assign(plane=rows.plane - 1), on=["event_id", "plane"])
        pairs = pairs[(pairs.x_y - pairs.x_x).abs() <= MAX_STEP * design.tracking.min_hits / 3]
        ends, steps = pairs[["row_x", "row_y"]].to_numpy().T, (pairs.x_y - pairs.x_x).to_numpy()[:, None]
        return {0: trackfpga.Graphs.from_pairs(hits, ends, nodes=hits[["plane", "x"]], edges=steps)}


class PairCore(trackfpga.Core):
    name = "pairs"

    def estimate(self, hits):
        return estimated(self, 3, 1, {"lane": 42})


def write(model, folder, hits):
    (folder / "core.v").write_text(Path(__file__).with_name("core.v").read_text())
    (folder / "clock.txt").write_text(str(model.design.hardware.clock_ns))


def check(folder, core, simulator):
    return len((folder / "core.v").read_text())


trackfpga.register_method(
    trackfpga.MethodSpec(
        name="pairs",
        method=Pairs,
        detectors=("planes",),
        core=PairCore,
        backends={"rtl": Backend(write, check, checked_by="counting")},
        network_keys=("network",),
        quantization_keys=("quantization.bits",),
        adjustable=("tracking",),
    )
)
"""
CONFIG = """
detector: planes
method: pairs
simulation: {events: 20}
network: {width: 3}
training: {epochs: 2}
quantization: {bits: 8}
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command as a new process would, and return the stages that ran."""
    files = {"planes.py": DETECTOR, "pairs.py": METHOD, "core.v": "// a core\n", "pairs.yaml": CONFIG}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(plugins.PLUGINS, "")
    monkeypatch.setattr(methods, "_REGISTERED", {})
    monkeypatch.setattr(registry, "_KNOWN", dict(registry._KNOWN))

    def run(name, *more):
        plugins._run_plugin.cache_clear()
        methods._REGISTERED.clear()
        log = cli("--plugin", "planes.py", "--plugin", "pairs.py", name, "pairs.yaml", "--out", "run", *more)
        return set(re.findall(r"(\w+): running", log.stderr))

    return run


def plant(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_method_from_a_plugin_has_its_own_graphs_core_and_back_end(command, tmp_path):
    from trackfpga import estimate

    assert {"graphs", "train", "rtl"} <= command("convert")
    assert "0 of 10 results differ" in cli("verify", "run").stdout
    assert estimate(load_model("run"))["lut"] == 42
    assert "report" in command("report", "--set", "hardware.backends=[]")
    assert "auc_fixed" in (tmp_path / "run/report/summary.md").read_text()


def test_a_method_that_is_not_loaded_is_refused_by_name(tmp_path):
    (tmp_path / "pairs.yaml").write_text(CONFIG)
    with pytest.raises(InputError, match=r"no `method: pairs`.*--plugin"):
        load_config(tmp_path / "pairs.yaml")


def test_a_change_in_a_plugin_runs_just_the_stages_that_it_reaches(command, tmp_path):
    def edges():
        return json.loads((tmp_path / "run/graphs/graphs.json").read_text())["segments"]["0"]["edges"]

    command("convert")
    before = edges()
    assert command("convert") == set()
    plant(tmp_path / "core.v", "a core", "another core")
    assert "rtl" in command("convert") and "another" in (tmp_path / "run/rtl/core.v").read_text()
    plant(tmp_path / "planes.py", "class Planes", "# The same hits.\nclass Planes")
    ran = command("convert")
    assert "hits" in ran and "train" not in ran
    plant(tmp_path / "pairs.py", "MAX_STEP = 1.5", "MAX_STEP = 3.0")
    ran = command("convert")
    assert "train" in ran and "hits" not in ran and edges() > before


def test_a_key_that_is_read_but_not_declared_counts(command):
    command("preprocess")
    assert command("preprocess", "--set", "tracking.threshold=0.3") == set()
    assert command("preprocess", "--set", "tracking.min_hits=6") == {"graphs", "holdout"}
    assert command("preprocess", "--set", "tracking.min_hits=6") == set()
    assert command("preprocess") == {"graphs", "holdout"}


def test_such_a_key_counts_for_a_back_end_too(command, tmp_path):
    command("convert")
    assert "rtl" not in command("convert", "--set", "hardware.must_fit=false")
    assert "rtl" in command("convert", "--set", "hardware.clock_ns=7")
    assert (tmp_path / "run/rtl/clock.txt").read_text() == "7.0"


def test_such_a_key_counts_when_it_is_set_from_the_start(command):
    command("preprocess", "--set", "tracking.min_hits=6")
    assert command("preprocess", "--set", "tracking.min_hits=6") == set()
    assert command("preprocess") == {"graphs", "holdout"}


def test_a_digest_follows_imports_and_nothing_else(tmp_path):
    for name, text in {"loop": "from cuts import CUT\n", "cuts": "CUT = 1\n", "plots": "DPI = 1\n"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    before = sources.module_digest(tmp_path / "loop.py")
    plant(tmp_path / "plots.py", "1", "2")
    assert sources.module_digest(tmp_path / "loop.py") == before
    plant(tmp_path / "cuts.py", "1", "2")
    assert sources.module_digest(tmp_path / "loop.py") != before


def test_our_own_templates_count_and_other_methods_do_not():
    from trackfpga.methods.interaction.core import GraphCore

    files = {path.relative_to(sources.PACKAGE).as_posix() for path, _ in sources._hashes(GraphCore)}
    assert {"hardware/hls/build_prj.tcl.j2", "methods/interaction/hls/nnet_graph.h.j2"} <= files
    assert not any(name.startswith(("methods/kalman", "methods/transformer", "report")) for name in files)
