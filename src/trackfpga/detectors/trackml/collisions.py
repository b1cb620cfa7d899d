"""The charged particles of a bunch crossing, drawn from spectra like the challenge's."""

import numpy as np
import pandas as pd

SPECIES = pd.DataFrame({"pdg": [211, 321, 2212], "m": [0.13957, 0.49368, 0.93827]})
PROMPT_SHARES, SECONDARY_SHARES = (0.83, 0.10, 0.07), (0.55, 0.0, 0.45)
PARTICLES_PER_COLLISION = 44
MEDIAN_PT, PT_SPREAD, MIN_PT = 0.38, 0.82, 0.1
"""A log-normal spectrum, GeV/c."""
MAX_ETA = 4.0
BEAM_WIDTH = 0.015
JETS, JET_PARTICLES, JET_WIDTH, JET_HARDNESS = 6, 12, 0.12, 5.0
DECAY_SHARE, DECAY_LENGTH = 0.12, 50.0
"""The share of the particles that a neutral one's decay gives, and their mean distance from the beam, mm."""
HEAVY_DECAY_LENGTH = 1.0
KICK = 0.11
"""A daughter's momentum across its parent's flight, in each direction, GeV/c."""
POSITION, MOMENTUM = ["vx", "vy", "vz"], ["px", "py", "pz"]


def bunch_crossing(pileup: float, beam_length: float, rng: np.random.Generator) -> pd.DataFrame:
    """Return the particles of one collision with jets, and of about `pileup` soft ones."""
    collisions = 1 + rng.poisson(pileup)
    sizes = rng.negative_binomial(2, 2 / (2 + PARTICLES_PER_COLLISION), collisions)
    jet = np.arange(JETS).repeat(JET_PARTICLES)
    collision = np.concatenate([np.zeros_like(jet), np.arange(collisions).repeat(sizes)])
    count = len(collision)
    pt = rng.lognormal(np.log(MEDIAN_PT), PT_SPREAD, count)
    eta = rng.uniform(-MAX_ETA, MAX_ETA, count)
    phi = rng.uniform(-np.pi, np.pi, count)
    pt[: len(jet)] *= JET_HARDNESS
    eta[: len(jet)] = rng.normal(eta[jet] / 2, JET_WIDTH)
    phi[: len(jet)] = rng.normal(phi[jet], JET_WIDTH)
    flight = np.column_stack([np.cos(phi), np.sin(phi), np.sinh(eta)])

    decayed = rng.random(count) < DECAY_SHARE
    distance = decayed * rng.exponential(DECAY_LENGTH * np.minimum(pt, 1.5))
    distance[: len(jet)] += (jet < 2) * rng.exponential(HEAVY_DECAY_LENGTH, len(jet))
    vertices = rng.normal(0, [BEAM_WIDTH, BEAM_WIDTH, beam_length], (collisions, 3))
    momentum = flight * pt[:, None] + (distance > 0)[:, None] * rng.normal(0, KICK, (count, 3))
    species = np.where(decayed, _species(SECONDARY_SHARES, count, rng), _species(PROMPT_SHARES, count, rng))
    return _particles(vertices[collision] + flight * distance[:, None], momentum, species, rng)


def secondaries(position: np.ndarray, momentum: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Return what comes of hadrons with these momenta that hit a nucleus at these positions."""
    parent = np.arange(len(position)).repeat(rng.poisson(1.3, len(position)))
    count = len(parent)
    own = momentum[parent] * rng.beta(1, 2.5, (count, 1)) + rng.normal(0, 2 * KICK, (count, 3))
    return _particles(position[parent], own, _species(SECONDARY_SHARES, count, rng), rng)


def _species(shares: tuple[float, ...], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(SPECIES), count, p=shares)


def _particles(
    position: np.ndarray, momentum: np.ndarray, species: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    table = pd.DataFrame(np.hstack([position, momentum]), columns=POSITION + MOMENTUM)
    q = rng.choice([-1, 1], len(table))
    table = table.assign(
        q=q, particle_type=q * SPECIES.pdg.to_numpy()[species], m=SPECIES.m.to_numpy()[species]
    )
    inside = (np.hypot(table.vx, table.vy) < 1000) & (table.vz.abs() < 2900)
    return table[inside & (np.hypot(table.px, table.py) > MIN_PT)].reset_index(drop=True)
