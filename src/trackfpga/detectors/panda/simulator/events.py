"""Whole events, from the gun to the hit table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trackfpga.config import Simulation
from trackfpga.core.limits import require_simulable
from trackfpga.core.progress import progress
from trackfpga.detectors.panda import geometry as panda
from trackfpga.detectors.panda.simulator.gun import fire_muons
from trackfpga.detectors.panda.simulator.particles import ELECTRON_MASS, MUON_MASS, Particles
from trackfpga.detectors.panda.simulator.secondaries import knock_out_electrons
from trackfpga.detectors.panda.simulator.straws import add_noise, fire_tubes
from trackfpga.detectors.panda.simulator.transport import transport

PARTICLES_PER_CHUNK = 12_000


def simulate_hits(settings: Simulation, seed: int) -> pd.DataFrame:
    """Return the hits of simulated FTS events, a row a hit. The same arguments give the same hits.

    The columns are those of `read_hits` with truth, and then tube_id, px, py (GeV/c) and true_x, true_y:
    where the particle crosses the layer's plane (cm). Muons are particles 0 to `settings.particles` - 1,
    and electrons follow them. Noise has particle_id -1 and zeros for its truth. An event can have no rows.

    Example:
        >>> muon = Simulation(events=1, particles=1, momentum=(9, 9), polar_angle=(4, 4), secondaries=False)
        >>> simulate_hits(muon, seed=1).chamber_id.unique().tolist()
        [1, 2, 3, 4, 5, 6]
    """
    require_simulable(settings.events, max(settings.particles, 1) * panda.LAYERS * (1 + settings.noise))
    return pd.concat([hits for _, hits in simulate_chunks(settings, seed)], ignore_index=True)


def simulate_chunks(settings: Simulation, seed: int) -> Iterator[tuple[range, pd.DataFrame]]:
    """Yield the events of `simulate_hits` in pieces of bounded size: their event ids, and their hits."""
    step = max(1, int(PARTICLES_PER_CHUNK / max(settings.particles, 1) / (1 + settings.noise)))
    rng = np.random.default_rng(seed)
    with progress(None, "simulating", unit="event", total=settings.events) as bar:
        for start in range(0, settings.events, step):
            event_ids = range(start, min(start + step, settings.events))
            yield event_ids, _simulate_events(settings, event_ids, rng)
            bar.update(len(event_ids))


def _simulate_events(settings: Simulation, event_ids: range, rng: np.random.Generator) -> pd.DataFrame:
    crossings = transport(fire_muons(settings, event_ids, rng), MUON_MASS, rng)
    if settings.secondaries:
        electrons = knock_out_electrons(crossings, settings.particles, rng)
        crossings = Particles.concatenate([crossings, transport(electrons, ELECTRON_MASS, rng)])
    fired = fire_tubes(crossings, rng)
    if settings.inefficiency:
        fired = fired[rng.random(len(fired)) >= settings.inefficiency]
    if settings.noise:
        fired = add_noise(fired, settings.noise, rng)
    return _hit_table(fired)


def _hit_table(fired: pd.DataFrame) -> pd.DataFrame:
    """Number the hits particle by particle in order of time, as PandaRoot does, and place their tubes."""
    fired = fired.take(np.lexsort((fired.particle_id, fired.event_id))).reset_index(drop=True)
    tubes = panda.tubes().assign(skewed=lambda tubes: (tubes.dxdy != 0).astype(int))
    places = tubes[["x", "y", "z", "layer_id", "chamber_id", "skewed"]].take(fired.tube_id - 1)
    ids = fired[["event_id"]].assign(hit_id=fired.groupby("event_id").cumcount())
    rest = fired[["iso", "particle_id", "pz", "tube_id", "px", "py", "true_x", "true_y"]]
    hits = pd.concat([ids, places.reset_index(drop=True), rest], axis=1)
    # ROOT files hold these in single precision. Rounding here makes the table equal to what they read as.
    single = ["x", "z", "pz", "px", "py", "true_x", "true_y"]
    return hits.assign(**{column: hits[column].astype(np.float32).astype(np.float64) for column in single})
