"""What the first release's pages imported, and what must stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, simulated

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
# numba imports the empty top of SciPy, for its version.
TRAINING_LIBRARIES = {"torch", "torch_geometric", "sklearn", "matplotlib", "hls4ml", "amaranth"} | {
    f"scipy.{part}"
    for part in ("sparse", "special", "stats")  # numba itself takes scipy.linalg
}


def modules_after(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split())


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
    assert not {"torch", "pandas", "numba", "matplotlib"} & modules_after(code)


@pytest.mark.parametrize("name", ["panda-fts", "panda-thesis", "trackml-gnn"])
def test_a_finished_model_runs_without_the_training_libraries(name, tmp_path):
    model = trackfpga.load_model(name)
    simulated(model, 2).to_csv(hits := tmp_path / "hits.csv", index=False)
    backends = ["torch", "fixed"] if all(own.integers for own in model.segments.values()) else ["torch"]
    commands = [
        [job, "--model", name, "--backend", backend, str(hits), "-o", str(tmp_path / "out.csv")]
        for job in ("track", "predict")
        for backend in backends
    ]
    code = f"from trackfpga.cli import main; [main(own, standalone_mode=False) for own in {commands}]"
    assert not TRAINING_LIBRARIES & modules_after(code)
