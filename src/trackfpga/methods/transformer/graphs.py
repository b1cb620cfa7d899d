"""Events as sets of hits, for a transformer: graphs with no edges, and each hit's track as its target."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trackfpga.config import Transformer
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.graphs.columns import Graphs
from trackfpga.methods.transformer.helices import twist_waves

MOMENTUM = ["px", "py", "pz"]
TRUTH_COLUMNS = {"charge": "q", "twist": "pitch_coeff"} | {
    name: name for name in ("radial_coeff", "pitch_coeff", "azimuthal_coeff")
}
"""Of the parameters that are not of a track's direction."""


def build_sets(hits: pd.DataFrame, settings: Transformer) -> Graphs:
    """`targets` is None where the hits lack the truth that it takes."""
    if len(hits) and (counts := hits.event_id.value_counts()).max() > limits.TRANSFORMER_HITS:
        raise InputError(
            f"Event {counts.idxmax()} has {counts.max():,} hits, and a transformer takes at most "
            f"{limits.TRANSFORMER_HITS:,}, as its time grows with their square. Give smaller events."
        )
    nodes = _inputs(hits[["x", "y", "z"]].to_numpy(np.float64), settings)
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
    known |= {"depth": np.abs(z), "slope": r / np.maximum(np.abs(z), 1e-6 * distance), "side": np.sign(z)}
    return np.column_stack([known[name] for name in names])


def _inputs(points: np.ndarray, settings: Transformer) -> np.ndarray:
    waves = settings.waves
    columns = [described(points, settings.features)]
    if waves.slope:
        columns.append(np.exp(1j * described(points, ["slope"]) * waves.slope).view(float))
    if waves.twist:
        columns.append(twist_waves(points, waves).view(float))
    return np.hstack(columns)


def _parameters(hits: pd.DataFrame, names: Sequence[str]) -> np.ndarray | None:
    if not {"particle_id", *(TRUTH_COLUMNS[name] for name in names if name in TRUTH_COLUMNS)} <= set(hits):
        return None
    of_direction = [name for name in names if name not in TRUTH_COLUMNS]
    known = {name: hits[TRUTH_COLUMNS[name]].to_numpy() for name in names if name in TRUTH_COLUMNS}
    if of_direction:
        known |= dict(zip(of_direction, described(_directions(hits), of_direction).T, strict=True))
    if "twist" in known:
        known["twist"] = 1 / np.abs(known["twist"])
    columns = np.column_stack([known[name] for name in names])
    return np.where(hits[["particle_id"]].to_numpy() >= 0, columns, np.nan).astype(np.float32)


def _directions(hits: pd.DataFrame) -> np.ndarray:
    """Return that of each hit's track at the origin. Without more truth, it is the sum of its hits."""
    if set(MOMENTUM) <= set(hits):
        return hits[MOMENTUM].to_numpy()
    if {"radial_coeff", "pitch_coeff"} <= set(hits):  # a helix's hits wind, and would cancel
        return np.column_stack([hits.radial_coeff, np.zeros(len(hits)), hits.pitch_coeff])
    return hits.groupby(["event_id", "particle_id"])[["x", "y", "z"]].transform("sum").to_numpy()
