"""Least-squares fits of lines and helices to many tracks at once."""

import numpy as np
import pandas as pd

from trackfpga.core.graphs.columns import offsets_of

GEV_PER_TESLA_METRE = 0.299792458
"""The pT of a unit charge on a circle of 1 m in a field of 1 T."""
METRES = {"um": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
CIRCLE_HITS = 3


class HitsByTrack:
    """Hits by track, and within a track by their distance from the origin, so row order shapes no sum."""

    def __init__(self, hits: pd.DataFrame, points: np.ndarray) -> None:
        event, track = hits.event_id.to_numpy(), hits.track_id.to_numpy()
        rows = np.flatnonzero(track >= 0)
        rows = rows[np.lexsort((np.square(points[rows]).sum(axis=1), track[rows], event[rows]))]
        event, track = event[rows], track[rows]
        starts = np.ones(len(rows), bool)
        starts[1:] = (event[1:] != event[:-1]) | (track[1:] != track[:-1])
        self.of_hit = np.cumsum(starts) - 1
        self.counts = np.bincount(self.of_hit)
        self.first = offsets_of(self.counts)[:-1]
        self.rows = rows
        self.points = np.ascontiguousarray(points[rows].T, np.float64)
        self._ids = {"event_id": event[self.first], "track_id": track[self.first], "hits": self.counts}
        self._weights: np.ndarray | None = None

    def weigh(self, weights: np.ndarray) -> None:
        """Every later mean has these weights, of which there is one for each row of the hits."""
        own = weights[self.rows]
        self._weights = own * (self.counts / np.add.reduceat(own, self.first))[self.of_hit]

    def mean(self, values: np.ndarray) -> np.ndarray:
        weighted = values if self._weights is None else values * self._weights
        return np.add.reduceat(weighted, self.first, axis=-1) / self.counts

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.mean(values)[..., self.of_hit]

    def regression(self, along: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each track's slope of `values` against `along`, and each hit's residual."""
        along, values = self.centred(along), self.centred(values)
        slope = self.mean(along * values) / self.mean(along**2)
        return slope, values - slope[..., self.of_hit] * along

    def table(self, **columns: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self._ids | columns)


@np.errstate(divide="ignore", invalid="ignore")
def fit_lines(hits: pd.DataFrame, points: np.ndarray, along_z: bool = False) -> pd.DataFrame:
    """Return a row for each track, with the columns that docs/own-detector.md explains.

    Args:
        hits: With `event_id` and `track_id`; -1 is on no track.
        points: Their x, y and z, shape (hits, 3).
        along_z: Fit x and y against z. Otherwise a track is fitted against the axis that it runs nearest to.

    Example:
        >>> hits = pd.DataFrame({"event_id": 0, "track_id": [0, 0, 0]})
        >>> fit_lines(hits, np.array([[1, 0, 2], [2, 0, 4], [3, 0, 6]])).tx.tolist()
        [0.5]
    """
    tracks = HitsByTrack(hits, points)
    spread = tracks.mean(tracks.centred(tracks.points) ** 2)
    axis = np.full(len(tracks.counts), 2) if along_z else spread.argmax(axis=0)
    slopes, residuals = tracks.regression(np.choose(axis[tracks.of_hit], tracks.points), tracks.points)
    start = (tracks.points - residuals)[:, tracks.first]
    backward = ((tracks.mean(tracks.points) - start) * slopes).sum(axis=0) < 0
    ux, uy, uz = np.where(backward, -slopes, slopes) / np.linalg.norm(slopes, axis=0)
    residual = np.sqrt(tracks.mean(np.square(residuals).sum(axis=0)))
    x, y, z = start
    return tracks.table(x=x, y=y, z=z, tx=ux / uz, ty=uy / uz, ux=ux, uy=uy, uz=uz, residual=residual)


@np.errstate(divide="ignore", invalid="ignore")
def fit_helices(
    hits: pd.DataFrame, points: np.ndarray, field: float, unit: str = "mm", z_errors: np.ndarray | None = None
) -> pd.DataFrame:
    """Like `fit_lines`, in a uniform `field` along z, in tesla. Tracks are taken to leave the z axis.

    With `z_errors`, a hit weighs by its own in all but the circle, as a strip measures only the azimuth well.

    Example:
        >>> turn = np.array([0.1, 0.2, 0.3])
        >>> points = 1000 * np.column_stack([np.sin(turn), np.cos(turn) - 1, turn])
        >>> hits = pd.DataFrame({"event_id": 0, "track_id": [0, 0, 0]})
        >>> fit_helices(hits, points, field=2.0)[["charge", "pt"]].round(2).to_dict("list")
        {'charge': [1.0], 'pt': [0.6]}
    """
    tracks = HitsByTrack(hits, points)
    z = tracks.points[2]
    phi, curvature, d0 = _circles(tracks)
    path, off_circle = _along_circles(tracks, phi, curvature, d0)
    if z_errors is not None:
        tracks.weigh(z_errors**-2.0)
    rise, off_in_z = tracks.regression(path, z)
    theta = np.arctan2(1, rise)
    q_over_pt = curvature / (GEV_PER_TESLA_METRE * field * METRES[unit])
    return tracks.table(
        d0=d0,
        z0=tracks.mean(z) - rise * tracks.mean(path),
        phi=phi,
        theta=theta,
        q_over_p=q_over_pt * np.sin(theta),
        charge=np.sign(q_over_pt),
        pt=1 / np.abs(q_over_pt),
        eta=np.arcsinh(rise),
        residual=np.sqrt(tracks.mean(off_circle**2) + tracks.mean(off_in_z**2) * np.sin(theta) ** 2),
    )


@np.errstate(divide="ignore", invalid="ignore")
def z_residuals(hits: pd.DataFrame, points: np.ndarray, z_errors: np.ndarray) -> pd.Series:
    """Return how far in z each hit on a track lies from its helix, by the hit's position in `hits`."""
    tracks = HitsByTrack(hits, points)
    path, _ = _along_circles(tracks, *_circles(tracks))
    tracks.weigh(z_errors**-2.0)
    return pd.Series(tracks.regression(path, tracks.points[2])[1], tracks.rows)


def _along_circles(
    tracks: HitsByTrack, phi: np.ndarray, curvature: np.ndarray, d0: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each hit's way from the perigee, and its distance from the circle."""
    x, y, _ = tracks.points
    cos, sin, bend = np.cos(phi)[tracks.of_hit], np.sin(phi)[tracks.of_hit], curvature[tracks.of_hit]
    ahead = x * cos + y * sin
    aside = x * sin - y * cos + d0[tracks.of_hit]
    turn = np.arctan2(np.abs(bend) * ahead, 1 - bend * aside)
    turn[turn < -np.pi / 2] += 2 * np.pi  # a slow particle goes on past half a turn
    return np.where(bend == 0, ahead, turn / np.abs(bend)), bend * (ahead**2 + aside**2) / 2 - aside


def _circles(tracks: HitsByTrack) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the direction, the clockwise curvature and d0, all at the perigee.

    It is the closed form of V. Karimäki, Nucl. Instrum. Meth. A 305 (1991) 187, which also takes a line.
    """
    plane = np.vstack([tracks.points[:2], np.square(tracks.points[:2]).sum(axis=0)])
    mean_x, mean_y, mean_r2 = tracks.mean(plane)
    x, y, r2 = tracks.centred(plane)
    xx, xy, yy, xr, yr, rr = (
        tracks.mean(product) for product in (x * x, x * y, y * y, x * r2, y * r2, r2**2)
    )
    phi = np.arctan2(2 * (rr * xy - xr * yr), rr * (xx - yy) - xr**2 + yr**2) / 2
    phi[tracks.counts < CIRCLE_HITS] = np.nan
    backward = mean_x * np.cos(phi) + mean_y * np.sin(phi) < 0
    phi = np.where(backward, phi - np.copysign(np.pi, phi), phi)
    kappa = (np.sin(phi) * xr - np.cos(phi) * yr) / rr
    delta = np.sin(phi) * mean_x - np.cos(phi) * mean_y - kappa * mean_r2
    root = np.sqrt(1 - 4 * delta * kappa)
    return phi, 2 * kappa / root, -2 * delta / (1 + root)
