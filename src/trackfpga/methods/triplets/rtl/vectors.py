"""Test vectors of the core with the search: corner cases, and then events."""

from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.graphs.columns import offsets_of
from trackfpga.core.table_writing import write_table
from trackfpga.hardware.rtl.bench import damaged, read_vectors
from trackfpga.methods.triplets.nearest import STATIONS
from trackfpga.methods.triplets.rtl.records import OFFSET_BITS, Z_BITS
from trackfpga.methods.triplets.rtl.words import Events

CORNERS = 6
REACH = np.array([1 << OFFSET_BITS - 1, 1 << OFFSET_BITS - 1, 1 << Z_BITS - 1])
STATION_STEP = 800
"""25 mm, in the unit of z."""
Hits = tuple[np.ndarray, np.ndarray]
"""The stations and the points of one event."""


def wild_triplets(count: int, rng: np.random.Generator) -> Hits:
    """Nearly straight triplets anywhere, with slopes, kinks and lengths on both sides of every limit."""
    middle = rng.integers(-REACH, REACH, (count, 3)) >> rng.choice([0, 0, 3, 14], (count, 1))
    slope = rng.normal(0, 8, (count, 2)) * 10 ** rng.uniform(-3, 0, (count, 1))
    kink = rng.normal(0, 0.2, (count, 2)) * 10 ** rng.uniform(-2, 0, (count, 1))
    before, after = 2 ** rng.uniform(6.7, 12.2, (2, count, 1))
    first = middle - before * np.column_stack([slope, np.ones(count)])
    last = middle + after * np.column_stack([slope + kink, np.ones(count)])
    station = rng.integers(1, STATIONS - 1, count)
    points = np.vstack([first, middle, last]).astype(np.int64).clip(-REACH, REACH - 1)
    return np.concatenate([station - 1, station, station + 1]), points


def parallel_tracks(counts: np.ndarray, centre: int, spread: int, rng: np.random.Generator) -> Hits:
    """Tracks along z, of which each station sees the first `counts`."""
    across = centre + rng.integers(-spread, spread + 1, (counts.max(), 2))
    station = np.repeat(np.arange(STATIONS), counts)
    track = np.concatenate([np.arange(count) for count in counts])
    return station, np.column_stack([across[track], station * STATION_STEP])


def corner_events(capacity: int) -> list[Hits]:
    rng = np.random.default_rng(0)
    overfull = np.zeros(STATIONS, np.int64)
    overfull[[0, 1, 2]] = capacity + 2, 40, capacity
    return [
        wild_triplets(60, rng),
        parallel_tracks(np.zeros(STATIONS, np.int64), 0, 0, rng),
        parallel_tracks(overfull, 0, 8000, rng),
        parallel_tracks(np.full(STATIONS, 12), 3000, 1, rng),  # all in one bin, with ties
        parallel_tracks(rng.choice([0, 1, 5, 9, 17], STATIONS), 0, 8000, rng),
        wild_triplets(150, rng),
    ]


def shuffled(events: list[Hits]) -> tuple[np.ndarray, np.ndarray]:
    """Return the `points` and `starts` of the events, with each station's hits in a random order."""
    cell = np.concatenate([event * STATIONS + station for event, (station, _) in enumerate(events)])
    order = np.lexsort((np.random.default_rng(0).random(len(cell)), cell))
    points = np.vstack([points for _, points in events])[order]
    return points, offsets_of(np.bincount(cell, minlength=len(events) * STATIONS))


def write_events(events: Events, folder: Path) -> None:
    """`triplets.csv` names hits by their rows in `hits.csv`, from 0."""
    stations = [f"station{station}" for station in range(STATIONS)]
    write_table(pd.DataFrame(events.counts, columns=stations), folder / "counts.csv")
    write_table(pd.DataFrame(events.points, columns=["x", "y", "z"]), folder / "hits.csv")
    triplets = pd.DataFrame(events.index.T, columns=["hit_a", "hit_b", "hit_c"])
    write_table(triplets.assign(logit=events.logits), folder / "triplets.csv")


def read_events(folder: Path, capacity: int) -> Events:
    counts = read_vectors(folder / "counts.csv", STATIONS)
    points = read_vectors(folder / "hits.csv", 3)
    triplets = read_vectors(folder / "triplets.csv", 4).T
    if not len(counts) or (counts < 0).any() or counts.sum() != len(points):
        raise damaged(folder / "hits.csv")
    events = Events(points, offsets_of(counts.ravel()), triplets[:3], triplets[3])
    _, station, number = events.places(events.index)
    if (np.diff(station, axis=0) != 1).any() or (number >= capacity).any():
        raise damaged(folder / "triplets.csv")
    return events
