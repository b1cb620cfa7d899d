"""What the first release's pages imported, and what must stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import trackfpga

RELEASED = """
import trackfpga.geometry.panda
from trackfpga.geometry.panda import tubes
from trackfpga.graphs import size_rule
from trackfpga.graphs.figures import graph_figures, pair_efficiency
from trackfpga.methods.kalman import tracks_of
from trackfpga.report import cores_table
from trackfpga.report.plots.displays import edge_display
from trackfpga.report.plots.displays import track_display
from trackfpga.report.plots.edges import ScoredEdges, loss_plot, threshold_plot
from trackfpga.report.plots.firmware import area_plot, timing_plot
from trackfpga.tracking import balanced_threshold, edge_figures, tracklet_figures
assert len(trackfpga.geometry.panda.tubes())
"""


def test_the_imports_that_were_documented_still_work():
    exec(RELEASED, {})
    subprocess.run([sys.executable, "-c", "import trackfpga; trackfpga.geometry.panda.tubes()"], check=True)


def test_an_editor_sees_every_public_name_where_it_is():
    stub = ast.parse(Path(trackfpga.__file__).with_suffix(".pyi").read_text())
    typed = {(line.module, line.names[0].asname) for line in stub.body if isinstance(line, ast.ImportFrom)}
    assert typed == {
        (f"trackfpga.{module}", name) for module, own in trackfpga.PUBLIC.items() for name in own
    }
    assert all(getattr(trackfpga, name) for name in trackfpga.__all__)


@pytest.mark.parametrize(
    "code",
    [
        "from trackfpga.cli import main; main(['--help'], standalone_mode=False)",
        "from trackfpga import load_config; load_config('configs/panda-trigger.yaml').backends",
    ],
    ids=["help", "config"],
)
def test_nothing_heavy_is_imported(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split()
    assert not {"torch", "pandas", "numba", "matplotlib"} & set(loaded)
