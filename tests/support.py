"""What several test files use."""

import json
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from trackfpga.cli import main
from trackfpga.config import Config, Simulation

ROOT = Path(__file__).parents[1]
TRUTH = ["particle_id", "px", "py", "pz", "pt", "q", "weight", "kind", "other_particles"]
SMALL = """
simulation: {events: 150}
graphs: {segments: [[1, 8]]}
network: {width: 3}
training: {epochs: 6, batch_size: 8, learning_rate: 0.02}
quantization: {tolerance: 0.02}
hardware: {max_nodes: 60, max_edges: 150, lanes: 2, test_graphs: 20}
"""


def small_config(folder):
    (folder / "small.yaml").write_text(SMALL)
    return folder / "small.yaml"


def cli(*arguments, status=0):
    """Run a command, and insist on its exit status. A failure must be a short message, not a traceback."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    if status:
        assert 1 <= len(result.stderr[result.stderr.index("Error: ") :].splitlines()) <= 2, result.stderr
    return result


def score_fts(shared, kind, found, truth=None):
    """Ask the independent scorer about a table of edges, tracklets or tracks."""
    truth = truth or shared / "data/panda/evtcomplete_expected.csv"
    command = [sys.executable, shared / "tools/score_fts.py", kind, truth, found]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def simulated(model, events, seed=7):
    """Return events with truth from the simulator of a model's detector."""
    return model.detector.simulate(Config(simulation=Simulation(events=events), seed=seed))


def trained(folder, name, *settings):
    """Train a config of the repository with some keys changed, and return the model."""
    from trackfpga import Run, RunFolder, load_config, load_model

    with RunFolder(folder) as run:
        return load_model(Run(load_config(ROOT / f"configs/{name}.yaml", settings), run).model)


def disguised(hits, seed=0):
    """Return the hits without truth, shuffled and renumbered. `old_id` leads back."""
    hits = hits.sample(frac=1, random_state=seed)
    hits = hits.assign(old_id=hits.hit_id, hit_id=hits.groupby("event_id").cumcount())
    return hits.drop(columns=TRUTH, errors="ignore").reset_index(drop=True)


def groups(table, hit="hit_id"):
    """Return the tracks or tracklets of a table as a set, whatever their numbers."""
    keys = [key for key in ("event_id", "segment", "track_id") if key in table]
    return {(*key[:-1], frozenset(own[hit])) for key, own in table[table.track_id >= 0].groupby(keys)}
