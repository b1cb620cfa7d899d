"""Whole events like the challenge's: ACTS carries the particles, and we add what its simulation lacks."""

from itertools import cycle

import numpy as np
import pandas as pd

from trackfpga.config import Simulation
from trackfpga.core.limits import require_simulable
from trackfpga.core.progress import progress
from trackfpga.detectors.shuffling import numbered_at_random
from trackfpga.detectors.trackml import collisions, fatras
from trackfpga.detectors.trackml import geometry as trackml
from trackfpga.detectors.trackml.reader import NOISE

BEAM_LENGTHS = (55.0, 5.5)
"""The spread of the collisions along z in the challenge's two samples, mm. Events take them in turn."""
INTERACTION_CHANCE = np.array([0.011, 0.022, 0.03])
"""That a hadron hits a nucleus at a pixel, a short strip and a long strip."""
INEFFICIENCY = 0.007
NOISE_PER_MODULE = 0.9
HITS_PER_COLLISION, NOISE_HITS = 550, 17_000
TRAPEZOID = 7
TRUE_POSITION, TRUE_MOMENTUM = ["tx", "ty", "tz"], ["tpx", "tpy", "tpz"]


def whole_events(settings: Simulation, seed: int) -> pd.DataFrame:
    """Return hits with truth."""
    require_simulable(settings.events, round(NOISE_HITS + HITS_PER_COLLISION * max(settings.pileup)))
    rng = np.random.default_rng(seed)
    numbers = progress(range(settings.events), "simulating", unit="event")
    tables = []
    for number, pileup, beam_length in zip(numbers, cycle(settings.pileup), cycle(BEAM_LENGTHS)):
        hits = _event(pileup, beam_length, rng).assign(event_id=number)
        pixels_only = rng.random() < settings.pixels_only
        tables.append(hits[trackml.sensor_kind(hits.volume_id.to_numpy()) == 0] if pixels_only else hits)
    hits = pd.concat(tables, ignore_index=True)
    return numbered_at_random(hits[["event_id", *hits.columns.drop("event_id")]], rng)


def _event(pileup: float, beam_length: float, rng: np.random.Generator) -> pd.DataFrame:
    primaries = collisions.bunch_crossing(pileup, beam_length, rng)
    first = _until_interaction(primaries, rng)
    ends = first[first.interacts]
    # A little further on, so that they leave no second hit in that sensor.
    momentum = ends[TRUE_MOMENTUM].to_numpy()
    position = ends[TRUE_POSITION].to_numpy() + momentum / np.linalg.norm(momentum, axis=1, keepdims=True)
    secondaries = collisions.secondaries(position, momentum, rng)
    second = _until_interaction(secondaries, rng)
    crossed = pd.concat([first, second.assign(particle=second.particle + len(primaries))])
    crossed = crossed[rng.random(len(crossed)) >= INEFFICIENCY]
    truth = pd.concat([primaries, secondaries]).iloc[crossed.particle]
    hits = _measured(crossed, rng).assign(
        particle_id=crossed.particle.to_numpy() + 1,
        **{name: truth[name].to_numpy(float) for name in ("px", "py", "pz", "q")},
    )
    hits = pd.concat([hits, _noise(rng).assign(particle_id=NOISE)], ignore_index=True).fillna(0.0)
    return hits.assign(pt=np.hypot(hits.px, hits.py))


def _until_interaction(particles: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return each particle's crossings, up to the one at which it `interacts`."""
    crossed = fatras.crossings(particles, int(rng.integers(2**31)))
    kind = trackml.sensor_kind(fatras.modules().volume_id[crossed.geometry_id].to_numpy())
    crossed = crossed.assign(interacts=rng.random(len(crossed)) < INTERACTION_CHANCE[kind])
    return crossed[crossed.groupby("particle").interacts.cumsum() == crossed.interacts]


def _measured(crossed: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    sensors = fatras.modules().loc[crossed.geometry_id]
    half_pitch = np.sqrt(3) * trackml.RESOLUTIONS[trackml.sensor_kind(sensors.volume_id.to_numpy())]
    return _hits(sensors, crossed[TRUE_POSITION].to_numpy(float), rng.uniform(-half_pitch, half_pitch))


def _noise(rng: np.random.Generator) -> pd.DataFrame:
    every = fatras.modules()
    sensors = every.iloc[np.arange(len(every)).repeat(rng.poisson(NOISE_PER_MODULE, len(every)))]
    half_length = np.where(sensors.bounds_type == TRAPEZOID, sensors.bound_param2, sensors.bound_param3)
    half = np.column_stack([sensors.bound_param0.abs(), half_length])
    return _hits(sensors, sensors[["cx", "cy", "cz"]].to_numpy(), rng.uniform(-half, half))


def _hits(sensors: pd.DataFrame, origin: np.ndarray, shift: np.ndarray) -> pd.DataFrame:
    """Return hits at `origin`, shifted across and along their sensors."""
    place = {
        axis: origin[:, column] + (sensors[[f"rot_{axis}u", f"rot_{axis}v"]].to_numpy() * shift).sum(axis=1)
        for column, axis in enumerate("xyz")
    }
    return pd.DataFrame(
        place | {name: sensors[name].to_numpy() for name in ("volume_id", "layer_id", "module_id")}
    )
