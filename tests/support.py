"""What several test files use."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy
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


def bare_python(folder):
    """Return an environment whose `python3` has NumPy and no other package."""
    for path in Path(numpy.__file__).parents[1].glob("numpy*"):
        (folder / path.name).symlink_to(path)
    (folder / "python3").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -S "$@"\n')
    (folder / "python3").chmod(0o755)
    bare = {"PATH": os.pathsep.join([str(folder), os.environ["PATH"]]), "PYTHONPATH": str(folder)}
    assert subprocess.run(["python3", "-c", "import trackfpga"], env=bare, capture_output=True).returncode
    return bare


def _printed(command, folder, env, fails=False):
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def make(folder, *arguments, env=None, fails=False):
    """Run a bundle's Makefile, and return what it prints. cocotb must not take itself to be under pytest."""
    env = env or {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return _printed(["make", *arguments], folder, env, fails)


def follow_readme(folder, env):
    """Likewise the commands of its README."""
    commands = "".join(re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL))
    return _printed(["sh", "-ec", commands], folder, env)
