"""An event's candidates, in passes from the easy tracks to the hard ones."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.methods.following.follow import MOST_HITS, SUMMARY, follow_seeds
from trackfpga.methods.following.grid import cells_of, grid_of
from trackfpga.methods.following.helix import CURVATURE_AT_1_GEV
from trackfpga.methods.following.layers import seed_pairs
from trackfpga.methods.following.seeds import Cuts

LOWEST_PT = 0.09
WIDEST_BEAM = 60.0
"""The spread of the collisions along z that the first pass assumes, mm."""
FEWEST_FOR_BEAM = 100
"""From so many tracks on, the later passes measure it. Fewer may all come from one collision."""
ROOM = 200_000
"""For the candidates of one pair of layers."""
LEAST_ODDS = -3.0
"""Of a candidate for the network."""
DISPLACED_PRIOR = -1.0
MOST_SHARED = 0.3
"""The share of its hits that a track may lose to better ones."""


class Pass(NamedTuple):
    min_pt: float
    """GeV/c."""
    certain: float
    """From these odds on, a candidate's hits are closed to all later seeds."""
    max_pt: float = math.inf
    impact: float = 0.0
    """The spread of the tracks' distance from the beam, mm."""
    z_margin: float = 1.0
    """What widens the beam's spread along z, mm."""
    z_window: float = 2.5
    """How far z0 may lie from the mean, in those spreads."""
    fewest_layers: int = 3
    """With 2, a hit on an overlapping sensor must be the third."""
    strips: int = 0
    """Layers of strips that a seed may reach."""
    holes: bool = False
    """Whether a layer may lack a hit among the first three."""
    keeps_doubtful: bool = False
    """Whether the network also gets the candidates that are not certain."""

    def cuts(self, z_mean: float, z_spread: float) -> Cuts:
        spread = math.hypot(z_spread, self.z_margin)
        return Cuts(
            min_curvature=CURVATURE_AT_1_GEV / self.max_pt,
            max_curvature=CURVATURE_AT_1_GEV / self.min_pt,
            impact=float(self.impact),
            z_mean=z_mean,
            z_spread=spread,
            z_window=self.z_window * spread,
            prior=DISPLACED_PRIOR * bool(self.impact),
            holes=int(self.holes),
            fewest_layers=self.fewest_layers,
            least_odds=LEAST_ODDS if self.keeps_doubtful else float(self.certain),
        )


PASSES = (
    Pass(1.0, 9),
    Pass(0.45, 7, max_pt=1.0),
    Pass(0.22, 5, max_pt=0.45),
    Pass(LOWEST_PT, 5, max_pt=0.22),
    Pass(0.3, 5, z_window=4, holes=True, keeps_doubtful=True),
    Pass(0.25, 7, impact=5, z_margin=25, strips=1, keeps_doubtful=True),
    Pass(LOWEST_PT, 5, z_window=3.3, keeps_doubtful=True),
    Pass(0.55, 10, impact=11, z_margin=100, keeps_doubtful=True),
    Pass(0.4, math.inf, fewest_layers=2, keeps_doubtful=True),
)


class Candidates(NamedTuple):
    rows: np.ndarray
    """Shape (candidates, `MOST_HITS`): their hits from the innermost on, and then -1."""
    summaries: np.ndarray
    """Of the type `SUMMARY`."""
    certain: int
    """So many of the first share few hits or none."""
    beam: tuple[float, float]
    """The mean and the spread of the collisions along z."""


class CrowdedError(Exception):
    """One pair of layers gave more candidates than there is room for."""


def find_candidates(points: np.ndarray, layer: np.ndarray) -> Candidates:
    """Search one event. The result does not depend on the order of its hits."""
    points = np.column_stack([points, np.hypot(points[:, 0], points[:, 1])])
    cells = cells_of(points, layer)
    # Within a cell, the order comes from the position alone.
    order = np.argsort(cells + (points[:, 0] + math.e * points[:, 1] + math.pi * points[:, 2]) / 1e4 % 0.5)
    points, cells = points[order], cells[order]
    owner = np.full(len(points), -1, np.int32)
    rows = np.empty((ROOM, MOST_HITS), np.int32)
    summaries = np.empty(ROOM, SUMMARY)
    records = summaries.view(f"V{SUMMARY.itemsize}")  # NumPy copies and joins plain bytes much faster
    certain = [(rows[:0], records[:0])]
    doubtful = certain.copy()
    beam = (0.0, WIDEST_BEAM)
    for one in PASSES:
        grid = grid_of(points, cells, owner)
        cuts = one.cuts(*beam)
        for outer, inner in _pairs(one.strips, one.holes, one.fewest_layers):
            found = follow_seeds(grid, outer, inner, cuts, rows, summaries)
            if found > ROOM:
                raise CrowdedError
            odds = summaries["odds"][:found]
            sure, others = np.split(np.argsort(-odds, kind="stable"), [np.count_nonzero(odds >= one.certain)])
            winners = sure[claim_hits(rows[sure], owner)]
            certain.append((rows[winners], records[winners]))
            doubtful.append((rows[others], records[others]))
        beam = _beam(np.concatenate([own for _, own in certain]).view(SUMMARY)["z0"], beam)
    rows, records = map(np.concatenate, zip(*doubtful, strict=True))
    alive = ((owner[rows] >= 0) & (rows >= 0)).sum(axis=1) <= MOST_SHARED * (rows >= 0).sum(axis=1)
    rows, records = map(np.concatenate, zip(*certain, (rows[alive], records[alive]), strict=True))
    return Candidates(np.append(order, -1)[rows], records.view(SUMMARY), len(rows) - int(alive.sum()), beam)


@cache
def _pairs(strips: int, holes: bool, fewest_layers: int) -> list[list[int]]:
    return [
        pair
        for skip in (False, True)[: 1 + holes]
        for pair in seed_pairs(strips, skip, fewest_layers).tolist()
    ]


def _beam(z0: np.ndarray, assumed: tuple[float, float]) -> tuple[float, float]:
    if len(z0) < FEWEST_FOR_BEAM:
        return assumed
    low, high = np.quantile(z0, [0.05, 0.95])
    doubt = WIDEST_BEAM * FEWEST_FOR_BEAM / len(z0)
    return float(low + high) / 2, math.hypot((high - low) / 3.29, doubt)


@compiled
def claim_hits(rows: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Let candidates become the `owner` of their free hits in turn. Return which found enough of those."""
    won = np.zeros(len(rows), np.bool_)
    for candidate in range(len(rows)):
        count = lost = 0
        while count < rows.shape[1] and rows[candidate, count] >= 0:
            lost += owner[rows[candidate, count]] >= 0
            count += 1
        won[candidate] = lost <= MOST_SHARED * count
        for place in range(count * won[candidate]):
            if owner[rows[candidate, place]] < 0:
                owner[rows[candidate, place]] = candidate
    return won
