"""Events as sets of hits, for a transformer: graphs with no edges, and each hit's track as its target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trackfpga.config import Transformer
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.graphs.columns import Graphs

MOMENTUM = ["px", "py", "pz"]


def build_sets(hits: pd.DataFrame, settings: Transformer) -> Graphs:
    """`targets` is None where the hits lack the truth that it takes."""
    if len(hits) and (counts := hits.event_id.value_counts()).max() > limits.TRANSFORMER_HITS:
        raise InputError(
            f"Event {counts.idxmax()} has {counts.max():,} hits, and a transformer takes at most "
            f"{limits.TRANSFORMER_HITS:,}, as its time grows with their square. Give smaller events."
        )
    nodes = described(hits[["x", "y", "z"]].to_numpy(np.float64), settings.features)
    numbered = hits.assign(hit_id=np.arange(len(hits)))
    sets = Graphs.from_pairs(numbered, np.empty((2, 0), np.int64), nodes, np.empty((0, 0)))
    rows = sets.hit_id
    targets = _parameters(hits, settings.parameters)
    return replace(
        sets, hit_id=hits.hit_id.to_numpy()[rows], targets=None if targets is None else targets[rows]
    )


def require_targets(sets: Graphs, settings: Transformer) -> np.ndarray:
    if sets.targets is None:
        raise InputError(
            f"The hits lack the truth for `transformer.parameters` ({', '.join(settings.parameters)}). "
            "Add those columns, or choose parameters of the track's direction."
        )
    return sets.targets


def described(points: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the named quantities of points or directions, shape (rows, 3), side by side."""
    x, y, z = points.T
    r, theta = np.hypot(x, y), np.arctan2(y, x) % (2 * np.pi)
    distance = np.maximum(np.hypot(r, z), 1e-12)
    known = {"x": x, "y": y, "z": z, "r": r, "theta": theta, "distance": distance}
    known |= {"ux": x / distance, "uy": y / distance, "uz": z / distance, "polar": np.arctan2(r, z)}
    known |= {
        "eta": np.arcsinh(z / np.maximum(r, 1e-6 * distance)),
        "sin": np.sin(theta),
        "cos": np.cos(theta),
    }
    return np.column_stack([known[name] for name in names])


def _parameters(hits: pd.DataFrame, names: Sequence[str]) -> np.ndarray | None:
    """Without a momentum, a track's direction is that of the sum of its hits, as suits a line."""
    given = {name: "q" if name == "charge" else name for name in names if name == "charge" or "_" in name}
    if not {"particle_id", *given.values()} <= set(hits):
        return None
    if set(MOMENTUM) <= set(hits):
        direction = hits[MOMENTUM].to_numpy()
    else:
        direction = hits.groupby(["event_id", "particle_id"])[["x", "y", "z"]].transform("sum").to_numpy()
    columns = [hits[given[name]] if name in given else described(direction, [name]) for name in names]
    return np.where(hits[["particle_id"]].to_numpy() >= 0, np.column_stack(columns), np.nan).astype(
        np.float32
    )
