"""What makes a collision's particles into others: decays, conversions, radiation and nuclear collisions."""

from typing import NamedTuple

import numpy as np

from trackfpga.detectors.panda.simulator.particles import Particles, random_across
from trackfpga.detectors.panda.species import ELECTRON, MASS, MUON, NEUTRAL_PION, PHOTON, PION, PROTON

NEUTRINO = 0
MIN_PHOTON_ENERGY = 0.005
"""GeV. A softer photon is not followed."""
INELASTIC_LENGTH, ELASTIC_LENGTH = 3.0, 8.0
"""A hadron's mean free paths, in radiation lengths."""
ELASTIC_KICK, FRAGMENT_KICK = 0.1, 0.25
"""The spread of each component of the momentum, GeV/c."""


class Decay(NamedTuple):
    """Into two particles. The second has a negative code where it is an antiparticle."""

    length: float
    """Mean lifetime times c, cm."""
    share: float
    first: int
    second: int
    other_first: int = NEUTRINO
    other_second: int = NEUTRINO
    """What the rest of the decays give."""


DECAYS = {
    211: Decay(780.4, 1.0, -MUON, NEUTRINO),
    321: Decay(371.1, 0.7, -MUON, NEUTRINO, PION, NEUTRAL_PION),
    310: Decay(2.684, 0.69, PION, -PION, NEUTRAL_PION, NEUTRAL_PION),
    3122: Decay(7.85, 0.64, PROTON, -PION),
    111: Decay(2.5e-6, 1.0, PHOTON, PHOTON),
}
"""By PDG code. Rarer modes are counted with these, and a mode that leaves only neutrons gives nothing."""


def interact(
    particles: Particles, thickness: np.ndarray, path: np.ndarray, rng: np.random.Generator
) -> Particles:
    """Return what is there after `path` cm, with `thickness` radiation lengths. New particles have id -1."""
    species = np.abs(particles.pdg)
    hadron = species > 100

    def happens(mean: np.ndarray) -> np.ndarray:
        return rng.exponential(size=len(particles)) < mean

    lifetime = np.select(
        [species == code for code in DECAYS], [one.length for one in DECAYS.values()], np.inf
    )
    decays = happens(path * particles.mass / particles.momentum / lifetime)
    converts = happens((species == PHOTON) * 7 / 9 * thickness)
    breaks = happens(hadron * thickness / INELASTIC_LENGTH) & ~decays
    bounces = happens(hadron * thickness / ELASTIC_LENGTH)
    made = [
        *(_decay(particles[decays & (species == code)], code, rng) for code in np.unique(species[decays])),
        *([_convert(particles[converts], rng)] if converts.any() else []),
        *([_break_up(particles[breaks], rng)] if breaks.any() else []),
    ]

    # Bethe and Heitler's share of its energy that an electron keeps. One photon takes the rest.
    kept = np.exp(-rng.gamma((species == ELECTRON) * thickness / np.log(2)))
    radiates = (1 - kept) * particles.momentum > MIN_PHOTON_ENERGY
    photons = particles[radiates].daughters(PHOTON, 1, (particles.vector * (1 - kept))[:, radiates])
    vector = particles.vector
    vector[:, bounces] += rng.normal(0, ELASTIC_KICK, (3, bounces.sum()))
    vector *= kept * particles.momentum / np.linalg.norm(vector, axis=0)
    return Particles.concatenate([particles.moving(vector)[~(decays | converts | breaks)], photons, *made])


def _decay(parents: Particles, code: int, rng: np.random.Generator) -> Particles:
    decay = DECAYS[code]
    usual = rng.random(len(parents)) < decay.share
    return Particles.concatenate(
        [
            *_two_body(parents[usual], decay.first, decay.second, rng),
            *_two_body(parents[~usual], decay.other_first, decay.other_second, rng),
        ]
    )


def _two_body(parents: Particles, first: int, second: int, rng: np.random.Generator) -> list[Particles]:
    """Split each parent evenly in all directions of its own frame, and boost to the laboratory's."""
    mass, other_mass = (MASS.get(abs(code), 0.0) for code in (first, second))
    energy = (parents.mass**2 + mass**2 - other_mass**2) / (2 * parents.mass)
    direction = rng.standard_normal((3, len(parents)))
    at_rest = direction / np.linalg.norm(direction, axis=0) * np.sqrt(np.maximum(energy**2 - mass**2, 0))
    boost = (at_rest * parents.vector).sum(axis=0) / (parents.energy + parents.mass) + energy
    vector = at_rest + parents.vector * boost / parents.mass
    return [
        parents.daughters(abs(code), np.sign(code) * np.sign(parents.pdg), own)
        for code, own in ((first, vector), (second, parents.vector - vector))
        if code != NEUTRINO
    ]


def _convert(photons: Particles, rng: np.random.Generator) -> Particles:
    share = rng.random(len(photons))
    opening = MASS[ELECTRON] * random_across(photons.vector, rng)
    electrons = photons.daughters(ELECTRON, 1, share * photons.vector + opening)
    positrons = photons.daughters(ELECTRON, -1, (1 - share) * photons.vector - opening)
    return Particles.concatenate([electrons, positrons])


def _break_up(hadrons: Particles, rng: np.random.Generator) -> Particles:
    """A rough nuclear collision: a few pions and protons share most of the momentum."""
    counts = 1 + rng.poisson(2 * np.sqrt(hadrons.momentum))
    parent = np.repeat(np.arange(len(hadrons)), counts)
    weight = rng.gamma(0.7, size=len(parent))
    share = 0.8 * weight / np.bincount(parent, weight)[parent]
    vector = share * hadrons.vector[:, parent] + rng.normal(0, FRAGMENT_KICK, (3, len(parent)))
    kinds = (PION, 1), (PION, -1), (NEUTRAL_PION, 1), (PROTON, 1)
    kind = rng.choice(len(kinds), len(parent), p=[0.28, 0.28, 0.28, 0.16])
    return Particles.concatenate(
        [
            hadrons[parent[kind == number]].daughters(species, sign, vector[:, kind == number])
            for number, (species, sign) in enumerate(kinds)
        ]
    )
