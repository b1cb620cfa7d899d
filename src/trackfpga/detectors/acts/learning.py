"""A geometry from hits with truth: its layers, which follow which, and what a particle's steps look like."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from trackfpga.config.acts import Acts, Geometry, Layer, Link, Shape
from trackfpga.core.errors import InputError
from trackfpga.core.fitting import fit_helices, z_residuals
from trackfpga.core.keys import PARTICLE
from trackfpga.detectors.acts import graphs
from trackfpga.detectors.acts.ids import GEOMETRY, layer_keys, unpacked
from trackfpga.detectors.acts.pairs import BEND, RISE, quantities

FEWEST_STEPS = 5
RAREST_LINK = 0.003
"""Of the steps from its first layer, or of those to its second."""
MARGIN = 0.05
"""Of a window's width, on each side. One from few steps gets more."""
PLANES_PREFERRED = 3
KINK_MARGIN = 2
"""The cut on kinks is this much looser than `acts.kept` asks. The network judges the doubtful pairs."""
KINK_PARTICLES = 5000
"""The cut on kinks is learned from the first so many."""
FIELD_HITS, FIELD_SPREAD = 4, 0.3
"""Tracks of so many hits show a field if their quartiles lie closer than this share of the median."""
WEIGHING_ROUNDS, LEAST_Z_ERROR = 6, 0.05
"""mm. With no floor, two layers would get all the weight, since any line passes through two hits."""


def learn_geometry(hits: pd.DataFrame, settings: Acts) -> Geometry:
    if settings.min_pt and "pt" not in hits:
        raise InputError("`acts.min_pt` needs the true pT. Put ACTS's files of particles beside the hits.")
    layers = tuple(_layers(hits))
    chosen = hits[(hits.particle_id >= 0) & (hits.get("pt", 0) >= settings.min_pt)]
    if not chosen.duplicated(PARTICLE).any():
        raise _too_few()
    axis = _main_axis(chosen)
    geometry, passing = _linked(chosen, "cylinder", layers, settings.kept)
    if all(own.shape == axis for own in layers):
        # Planes may also stand around colliding beams, where far fewer false pairs pass cuts in phi and z0.
        on_planes, passing_on_planes = _linked(chosen, axis, layers, settings.kept)
        if passing_on_planes <= PLANES_PREFERRED * passing:
            geometry = on_planes
    return geometry._replace(
        layers=_with_z_errors(chosen, layers) if geometry.frame == "cylinder" else layers,
        max_kink=_max_kink(chosen, geometry, settings.kept),
        borders=_borders(hits, geometry, settings.sector_hits),
        field=_field(chosen),
    )


def _too_few() -> InputError:
    return InputError(
        "The training events have too few particles with three hits to learn the geometry from. "
        "Give more events under `data.train`, or lower `acts.min_pt`."
    )


def _layers(hits: pd.DataFrame) -> Iterator[Layer]:
    """A layer has the shape in which it is thinnest.

    ACTS's newer geometries have no layer_id, so there a volume is split where its hits leave a gap.
    """
    for _, own in hits.groupby(layer_keys(hits)):
        fields = unpacked(own.geometry_id.iloc[0], GEOMETRY)
        volume_id, layer_id = int(fields["volume_id"]), int(fields["layer_id"])
        depths = np.sort(graphs.depths_of(graphs.positions_of(own)))
        gaps = np.diff(depths)
        apart = gaps > (np.inf if layer_id else 2 * graphs.LAYER_TOLERANCE)
        thinnest = np.lexsort((-np.arange(len(gaps)), apart.sum(axis=1), (gaps * ~apart).sum(axis=1)))[0]
        for part in np.split(depths[thinnest], np.flatnonzero(apart[thinnest]) + 1):
            yield Layer(volume_id, layer_id, graphs.SHAPES[thinnest], *_rounded(part[[0, -1]]))


def _main_axis(hits: pd.DataFrame) -> Shape:
    return hits.groupby(PARTICLE)[["x", "y", "z"]].var().sum().idxmax()


def along_tracks(hits: pd.DataFrame, frame: Shape) -> pd.Series:
    """Return what grows along each particle's way. Around the z axis, it is the distance from its start."""
    positions = graphs.positions_of(hits)
    depth = pd.Series(graphs.depths_of(positions)[graphs.SHAPES.index(frame)])
    if frame == "cylinder":
        first = depth.groupby([hits[name].to_numpy() for name in PARTICLE]).transform("idxmin")
        depth = pd.Series(np.linalg.norm(positions - positions[first.to_numpy()], axis=1))
    return depth.set_axis(hits.index)


def _linked(
    hits: pd.DataFrame, frame: Shape, layers: tuple[Layer, ...], kept: float
) -> tuple[Geometry, float]:
    """Return the geometry with its links, and how many random pairs their windows pass for each true one."""
    layer = graphs.layer_of(hits, layers)
    positions = graphs.positions_of(hits)
    particle = hits.groupby(PARTICLE).ngroup().to_numpy()
    entered = along_tracks(hits, frame).groupby([particle, layer]).transform("min").to_numpy()
    order = np.lexsort((graphs.levels(frame, layers, layer, positions), layer, entered, particle))
    steps = np.stack([order[:-1], order[1:]])[:, np.diff(particle[order]) == 0]
    source = 0.0 if frame == "cylinder" else _source(graphs.points_in(frame, 0, positions), steps)
    points = graphs.points_in(frame, source, positions)
    around = frame == "cylinder"
    true = quantities(points, np.ascontiguousarray(steps), around)
    finite = np.isfinite(true).all(axis=1)
    steps, true = steps[:, finite], true[finite]
    kinks = _kinks(steps, true, positions)
    measured = np.isfinite(kinks[:, 0])
    if not measured.any():
        raise _too_few()
    sender, receiver = layer[steps]
    sent, received = np.bincount(sender), np.bincount(receiver)
    links = []
    passing = 0
    for (first, second), rows in pd.Series(sender).groupby([sender, receiver]).indices.items():
        if len(rows) < max(FEWEST_STEPS, RAREST_LINK * min(sent[first], received[second])):
            continue
        low, high = _window(true[rows], kept)
        like = rows[measured[rows]] if measured[rows].sum() >= FEWEST_STEPS else measured
        usual = np.maximum(np.quantile(kinks[like], 0.68, axis=0), 1e-9)
        links.append(Link(int(first), int(second), _rounded(low), _rounded(high), _rounded(usual)))
        shuffled = np.concatenate([np.roll(steps[1, rows], shift) for shift in range(1, FEWEST_STEPS)])
        false = quantities(points, np.stack([np.resize(steps[0, rows], len(shuffled)), shuffled]), around)
        passing += ((false >= low) & (false <= high)).all(axis=1).sum()
    if not links:
        raise _too_few()
    return Geometry(frame, source, layers, tuple(links), math.inf, ((), ()), None), passing / len(true)


def _source(points: np.ndarray, steps: np.ndarray) -> float:
    """Return the depth at which the steps' lines lie closest together."""
    start, change = points[steps[0]], points[steps[1]] - points[steps[0]]
    long = change[:, 1] >= max(np.median(change[:, 1]), 1e-6)
    slopes = change[long][:, [0, 2]] / change[long][:, [1]]
    offsets = start[long][:, [0, 2]] - start[long][:, [1]] * slopes
    slopes -= slopes.sum(axis=0) / max(len(slopes), 1)
    return _rounded([-(offsets * slopes).sum() / max(np.square(slopes).sum(), 1e-12)])[0]


def _kinks(steps: np.ndarray, true: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return each step's change of direction to a longer step before or after it, or NaN."""
    lengths = np.linalg.norm(positions[steps[1]] - positions[steps[0]], axis=1)
    first = np.flatnonzero(steps[1, :-1] == steps[0, 1:])
    kinks = np.full((len(lengths), 2), np.nan)
    kinks[first + (lengths[first + 1] <= lengths[first])] = np.abs(true[first + 1] - true[first])[
        :, [BEND, RISE]
    ]
    return kinks


def _window(values: np.ndarray, kept: float) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.quantile(values, [(1 - kept) / 2, (1 + kept) / 2], axis=0)
    margin = (high - low) * (MARGIN + 3 / len(values)) + 1e-4 * np.abs(high) + 1e-9
    return low - margin, high + margin


def _max_kink(hits: pd.DataFrame, geometry: Geometry, kept: float) -> float:
    """Each particle stands alone here, so that no other's hit bears its pairs out."""
    alone = hits.assign(event_id=hits.groupby(PARTICLE).ngroup())
    *_, found = graphs.find_pairs(alone[alone.event_id < KINK_PARTICLES], geometry)
    least = found.kinks[:, :2].min(axis=1)
    if not np.isfinite(least).any():
        raise _too_few()
    return _rounded([KINK_MARGIN * max(np.quantile(least[np.isfinite(least)], kept), 1)])[0]


def _borders(hits: pd.DataFrame, geometry: Geometry, sector_hits: int) -> tuple[tuple[float, ...], ...]:
    sectors = len(hits) / hits.event_id.nunique() / sector_hits
    rows = max(round(math.sqrt(sectors / 2)), 1)
    counts = max(round(sectors / rows), 1), rows
    points = graphs.points_in(geometry.frame, geometry.source, graphs.positions_of(hits))
    return tuple(
        _rounded(np.quantile(values, np.arange(1, count) / count))
        for values, count in zip(graphs.sector_coordinates(geometry.frame, points), counts, strict=True)
    )


def _with_z_errors(hits: pd.DataFrame, layers: tuple[Layer, ...]) -> tuple[Layer, ...]:
    """Coarse layers pull the first fits away from the fine ones, and weigh less in each round."""
    tracks = pd.DataFrame({"event_id": 0, "track_id": hits.groupby(PARTICLE).ngroup()})
    layer = graphs.layer_of(hits, layers)
    errors = np.ones(len(layers))
    for _ in range(WEIGHING_ROUNDS):
        misses = z_residuals(tracks, graphs.positions_of(hits), errors[layer]).abs()
        usual = misses.groupby(layer[misses.index]).quantile(0.68).reindex(range(len(layers)))
        errors = usual.fillna(usual.max()).fillna(1).clip(lower=LEAST_Z_ERROR).to_numpy()
    return tuple(own._replace(z_error=error) for own, error in zip(layers, _rounded(errors), strict=True))


def _field(hits: pd.DataFrame) -> float | None:
    """Compare the tracks' curvatures with their true pT. With no true charge, it counts as positive."""
    if "pt" not in hits:
        return None
    hits = hits[hits.pt > 0]
    particle = hits.groupby(PARTICLE).ngroup()
    fits = fit_helices(
        pd.DataFrame({"event_id": 0, "track_id": particle}), graphs.positions_of(hits), field=1.0
    )
    truth = hits.groupby(particle).first()
    fields = truth.pt / fits.pt * (fits.charge / truth.q if "q" in truth else 1)
    fields = fields[(fits.hits >= FIELD_HITS) & np.isfinite(fields)]
    if fields.empty:
        return None
    low, median, high = fields.quantile([0.25, 0.5, 0.75])
    return float(f"{median:.3g}") if high - low < FIELD_SPREAD * abs(median) else 0.0


def _rounded(values: np.ndarray | list[float]) -> tuple:
    return tuple(float(f"{value:.6g}") for value in values)
