"""Whole events, from the gun or the generator to the hit table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trackfpga.config import Conditions, Simulation
from trackfpga.core.limits import require_simulable
from trackfpga.core.progress import progress
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import SIMULATED_SETTING, Setup, setup_of
from trackfpga.detectors.panda.simulator import gun
from trackfpga.detectors.panda.simulator.collisions import (
    Collision,
    collide,
    hepmc_collisions,
    pythia_collisions,
)
from trackfpga.detectors.panda.simulator.matter import knock_out_electrons
from trackfpga.detectors.panda.simulator.particles import Particles
from trackfpga.detectors.panda.simulator.straws import add_noise, fire_tubes
from trackfpga.detectors.panda.simulator.transport import FIRST_SECONDARY, Transport

PARTICLES_PER_CHUNK = 12_000
SOFTEST_ELECTRON = 2e-4
"""Of a collision, GeV. It just reaches the next tube."""


def simulate_hits(settings: Simulation, seed: int, conditions: Conditions | None = None) -> pd.DataFrame:
    """Return the hits of simulated FTS events, a row a hit. The same arguments give the same hits.

    Args:
        settings: How many events, of the muon gun or of collisions, and with which faults.
        seed: Of all random numbers.
        conditions: The magnets, the alignment, the dead tubes and the resolution. By default, a perfect
            detector at a beam momentum of 8.9 GeV/c.

    Returns:
        The columns of `read_hits` with all its truth, and then tube_id and true_x, true_y, flight_time: where
        (cm) and when (ns) the particle crosses the layer's plane. With `settings.beam_momenta` a column has
        each one's. The gun's muons are particles 0 to `settings.particles` - 1, the negative ones first.
        Noise has particle_id -1 and zeros for its truth. An event can have no rows.

    Example:
        >>> muon = Simulation(events=1, particles=1, momentum=(9, 9), polar_angle=(4, 4), secondaries=False)
        >>> simulate_hits(muon, seed=1).chamber_id.unique().tolist()
        [1, 2, 3, 4, 5, 6]
    """
    require_simulable(settings.events, max(settings.particles, 1) * geometry.LAYERS * (1 + settings.noise))
    chunks = simulate_chunks(settings, seed, conditions or Conditions())
    return pd.concat([hits for _, hits in chunks], ignore_index=True)


def simulate_chunks(
    settings: Simulation, seed: int, conditions: Conditions
) -> Iterator[tuple[range, pd.DataFrame]]:
    """Yield the events of `simulate_hits` in pieces of bounded size: their event ids, and their hits."""
    step = max(1, int(PARTICLES_PER_CHUNK / max(settings.particles, 1) / (1 + settings.noise)))
    rng = np.random.default_rng(seed)
    momenta = settings.beam_momenta or [conditions.beam_momentum]
    from_file = settings.hepmc and hepmc_collisions(settings.hepmc)
    with progress(None, "simulating", unit="event", total=settings.events) as bar:
        for place, momentum in enumerate(momenta):
            setup = setup_of(conditions.model_copy(update={"beam_momentum": momentum}))
            collisions = from_file or pythia_collisions(setup.beam_momentum, rng)
            first, end = (settings.events * border // len(momenta) for border in (place, place + 1))
            for start in range(first, end, step):
                event_ids = range(start, min(start + step, end))
                crossings = _crossings(settings, np.array(event_ids), collisions, Transport(setup, rng))
                hits = _hit_table(_read_out(crossings, settings, setup, rng), settings.particles)
                yield (
                    event_ids,
                    hits.assign(**{SIMULATED_SETTING: momentum}) if settings.beam_momenta else hits,
                )
                bar.update(len(event_ids))


def _crossings(
    settings: Simulation, event_ids: np.ndarray, collisions: Iterator[Collision], transport: Transport
) -> Particles:
    """Collisions and shots of the gun take turns, as evenly as their shares allow."""
    setup, rng = transport.setup, transport.rng
    collides = np.diff(np.floor(np.append(event_ids, event_ids[-1] + 1) * settings.collision_share)) > 0
    muons = gun.fire_muons(settings, event_ids[~collides], setup.solenoid, rng)
    sources = [(transport.through_tracker(muons), gun.UPSTREAM_SKIN, gun.SOFTEST_ELECTRON)]
    if collides.any():
        interacting = settings.secondaries
        leaving = transport.through_solenoid(
            collide(collisions, event_ids[collides]), interacting=interacting
        )
        sources.append((transport.through_tracker(leaving, interacting=interacting), 0.0, SOFTEST_ELECTRON))
    crossings = [own for own, *_ in sources]
    if settings.secondaries:
        electrons = [
            knock_out_electrons(own, setup.planes, skin, softest, rng) for own, skin, softest in sources
        ]
        crossings.append(transport.through_tracker(Particles.concatenate(electrons)))
    return Particles.concatenate(crossings)


def _read_out(
    crossings: Particles, settings: Simulation, setup: Setup, rng: np.random.Generator
) -> pd.DataFrame:
    fired = fire_tubes(crossings, setup, rng)
    if settings.inefficiency:
        fired = fired[rng.random(len(fired)) >= settings.inefficiency]
    if settings.noise:
        fired = add_noise(fired, settings.noise, rng)
    if settings.one_hit_per_tube:
        fired = fired.sort_values("iso").drop_duplicates(["event_id", "tube_id"]).sort_index()
    return fired[~setup.dead[fired.tube_id - 1]]


def _hit_table(fired: pd.DataFrame, muons: int) -> pd.DataFrame:
    """Number the hits particle by particle in order of time, as PandaRoot does, and place their tubes."""
    fired = fired.take(np.lexsort((fired.particle_id, fired.event_id))).reset_index(drop=True)
    secondary = fired.particle_id >= FIRST_SECONDARY
    rank = fired.particle_id[secondary].groupby(fired.event_id).rank(method="dense").astype(np.int64)
    fired.loc[secondary, "particle_id"] = muons + rank - 1
    tubes = geometry.tubes().assign(skewed=lambda tubes: (tubes.dxdy != 0).astype(int))
    places = tubes[["x", "y", "z", "layer_id", "chamber_id", "skewed"]].take(fired.tube_id - 1)
    ids = fired[["event_id"]].assign(hit_id=fired.groupby("event_id").cumcount())
    truth = ["particle_id", "pz", "px", "py", "charge", "pdg"]
    rest = fired[["iso", *truth, "tube_id", "true_x", "true_y", "flight_time"]]
    hits = pd.concat([ids, places.reset_index(drop=True), rest], axis=1)
    # ROOT files hold these in single precision. Rounding here makes the table equal to what they read as.
    single = ["x", "z", "pz", "px", "py", "true_x", "true_y"]
    return hits.assign(**{column: hits[column].astype(np.float32).astype(np.float64) for column in single})
