"""Reads a Geant4 sample of passages through the FTS's tubes, whose columns docs/results.md lists."""

from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Conditions, Simulation
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import Setup, setup_of
from trackfpga.detectors.panda.simulator.stream import overlay

TUBE_EFFICIENCY = 0.98


def read_passages(path: Path, conditions: Conditions, seed: int = 0) -> pd.DataFrame:
    """Return the hits with truth that a detector in these conditions would give.

    A tube fires once an event, for the passage nearest to its wire.
    """
    hits = _measured(path, setup_of(conditions), np.random.default_rng(seed))
    hits = hits.sort_values("iso").drop_duplicates(["event_id", "tube_id"]).sort_index()
    hits = hits.assign(hit_id=hits.groupby("event_id").cumcount()).reset_index(drop=True)
    measured = ["event_id", "hit_id", "x", "y", "z", "layer_id", "chamber_id", "skewed", "iso"]
    return hits[[*measured, "particle_id", "pz", "px", "py", "charge", "pdg"]]


def read_stream(path: Path, conditions: Conditions, rate: float, seed: int = 0) -> pd.DataFrame:
    """Return the sample as a stream with truth, through the simulator's readout; `rate` is in MHz."""
    setup = setup_of(conditions)
    rng = np.random.default_rng(seed)
    hits = _measured(path, setup, rng).rename(columns={"flight_ns": "flight_time"})
    events = [(range(hits.event_id.max() + 1), hits)]
    return pd.concat(overlay(events, rate, Simulation().noise_rate, setup, rng), ignore_index=True)


def _measured(path: Path, setup: Setup, rng: np.random.Generator) -> pd.DataFrame:
    """A displaced layer loses the passages that its tubes no longer reach, and gains none."""
    passages = pd.read_parquet(path).sort_values(["event_id", "flight_ns"])
    rows = passages[rng.random(len(passages)) < TUBE_EFFICIENCY].merge(geometry.tubes())
    dx, dy, dz = setup.shifts[rows.layer_id - 1].T
    slope = (rows.px - rows.dxdy * rows.py) / rows.pz
    side = np.where(rows.true_x - rows.dxdy * rows.true_y < rows.x_at_y0, -1, 1)
    moved = (dx - rows.dxdy * dy - slope * dz) / np.sqrt(1 + rows.dxdy**2 + slope**2)
    radius = (side * rows.radius - moved.fillna(0)).abs()
    iso = (radius + rng.normal(0, setup.isochrone_error(radius))).abs().clip(upper=0.5)
    hits = rows.assign(iso=iso, skewed=(rows.dxdy != 0).astype(int))
    hits = hits[(radius < geometry.PITCH / 2) & ~setup.dead[rows.tube_id - 1]]
    return hits.astype({"event_id": np.int64, "particle_id": np.int64})


def beam_momentum(path: Path) -> float:
    """A sample is named by its setting, as in `beam_8.9.parquet`."""
    return float(path.stem.rpartition("_")[2])
