"""The smallest design of each method. Run this file to store them for a new format version."""

import shutil
import sys
from pathlib import Path

import yaml
from support import ROOT, simulated

from trackfpga import Run, RunFolder, load_config, load_model, predict, track
from trackfpga.config import override
from trackfpga.core.files import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")
NAMES = ("panda-thesis", "panda-fts", "panda-trigger", "trackml-gnn", "velo-triplet", "redvid-encreg")
SHORT = {
    "training": {"epochs": 8, "batch_size": 2},
    "hardware.test_graphs": 2,
    "tune.trials": 2,
    "tune.workers": 1,
}
CORE = {"hardware.lanes": 1, "hardware.max_nodes": 64, "hardware.max_edges": 128}
UNITS = {f"network.{block}_units": [3] for block in ("encoder", "edge", "node", "output")}
TINY = {
    "tracklets": CORE
    | {"simulation.events": 12, "graphs.segments": [[1, 8]], "network.width": 3, "quantization": {"bits": 8}},
    "kalman": {"simulation.events": 12, "network": {"width": 4, "rounds": 2, "both_ways": True}},
    "trigger": {
        "simulation.events": 12,
        "trigger.frames": {"segments": [[1, 2]], "slots": 3, "near": 1, "far": 1, "long": 1},
        "trigger.network": {"rounds": [["near"]], "message": 2, "node": 2, "output": 2},
        "quantization.aware.epochs": 1,
    },
    "online": {"training.epochs": 2, "hardware.test_graphs": 50},
    "edges": CORE
    | UNITS
    | {"simulation.events": 4, "quantization.aware.epochs": 0, "training.batch_size": 16},
    "following": {
        "simulation": {"events": 4, "pileup": 10},
        "following.hidden": [4],
        "quantization.aware.epochs": 1,
    },
    "triplets": {
        "simulation.events": 6,
        "triplets.hidden": [4],
        "quantization.aware.epochs": 1,
        "hardware.lanes": 1,
    },
    "transformer": {
        "simulation.events": 10,
        "redvid.tracks": [2, 3],
        "transformer.width": 8,
        "transformer.feed_forward": 8,
    },
}


def shrunk(config):
    """Return a config that trains in a second or so, and whose scan has two points."""
    points = {"scan.keys": {key: values[:2] for key, values in config.scan.keys.items()}}
    tiny = {
        key: value
        for key, value in TINY[config.method].items()
        if not (key in UNITS and config.network.module)
    }
    return override(config, SHORT | tiny | points)


def store(folder):
    """Keep the whole run of the first, and the models of the rest, each with some hits and its answers."""
    for name in NAMES:
        config, own = shrunk(load_config(ROOT / f"configs/{name}.yaml")), folder / name
        with RunFolder(own) as run:
            model = load_model(Run(config, run).evaluate.parent)
        (own / ".lock").unlink(missing_ok=True)
        for stage in {*own.iterdir()} - {own / "model"} if name != NAMES[0] else ():
            shutil.rmtree(stage)
        settings = config.model_dump(mode="json", exclude_defaults=True) | {"format_version": FORMAT_VERSION}
        (own / "config.yaml").write_text(yaml.safe_dump(settings))
        hits = simulated(model, 1)
        hits.to_parquet(own / "hits.parquet")
        for job in (predict, track):
            job(model, hits, "fixed" if config.has_integers else "torch").to_parquet(
                own / f"{job.__name__}.parquet"
            )


if __name__ == "__main__":
    if (target := STORED / f"format-{FORMAT_VERSION}").exists():
        sys.exit(f"{target} exists. What a release has stored must never change.")
    store(target)
