"""Antiproton-proton collisions from a generator: Pythia 8, or any that writes HepMC."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from trackfpga.core.errors import InputError, needs_extra
from trackfpga.detectors.panda.pandaroot import charge_of
from trackfpga.detectors.panda.simulator.interactions import DECAYS
from trackfpga.detectors.panda.simulator.particles import Particles
from trackfpga.detectors.panda.simulator.transport import SOLENOID_Z

Collision = list[tuple[float, ...]]
"""For each particle that leaves it: PDG code, mass, px, py, pz (GeV), and where it starts: x, y, z (cm)."""

NEUTRINOS = (12, 14, 16)
PYTHIA_SETTINGS = (
    "Print:quiet = on",
    "Beams:idA = -2212",
    "Beams:idB = 2212",
    "Beams:frameType = 3",
    "Beams:pzB = 0",
    # With its diffraction and excitation too, Pythia has far fewer pions than Geant4's FTF model.
    "LowEnergyQCD:nonDiffractive = on",
    "LowEnergyQCD:annihilation = on",
    "LowEnergyQCD:resonant = on",
    "Random:setSeed = on",
    *(f"{code}:mayDecay = off" for code in DECAYS),  # those decay in the transport, with the field
)
PYTHIA_SEEDS = 900_000_000


def pythia_collisions(beam_momentum: float, rng: np.random.Generator) -> Iterator[Collision]:
    """Yield inelastic collisions with a proton at rest."""
    with needs_extra("collisions"):
        from pythia8mc import Pythia

    pythia = Pythia("", False)
    seed = rng.integers(1, PYTHIA_SEEDS)
    for line in (*PYTHIA_SETTINGS, f"Beams:pzA = {beam_momentum}", f"Random:seed = {seed}"):
        pythia.readString(line)
    if not pythia.init():
        raise InputError(f"Pythia has no collisions at {beam_momentum:g} GeV/c. Use `simulation.hepmc`.")
    while True:
        if pythia.next():
            yield [_from_pythia(one) for one in pythia.event if one.isFinal()]


def _from_pythia(particle: Any) -> tuple[float, ...]:
    start = (millimetres / 10 for millimetres in (particle.xProd(), particle.yProd(), particle.zProd()))
    return particle.id(), particle.m(), particle.px(), particle.py(), particle.pz(), *start


def _from_hepmc(particle: Any) -> tuple[float, ...]:
    momentum = particle.momentum
    start = particle.production_vertex.position
    mass = max(particle.generated_mass, 0)
    return particle.pid, mass, momentum.px, momentum.py, momentum.pz, start.x, start.y, start.z


def hepmc_collisions(path: Path) -> Iterator[Collision]:
    """Yield a file's events, and refuse to go past its end."""
    with needs_extra("collisions"):
        import pyhepmc

    count = 0
    try:
        with pyhepmc.open(path) as events:
            for count, event in enumerate(events, start=1):
                event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.CM)
                final = [one for one in event.particles if one.status == 1]
                if abs(sum(one.momentum.pz for one in final)) < 1e-3 * sum(one.momentum.e for one in final):
                    raise InputError(
                        f"{path}, event {count}: the collision is at rest. Generate it with a fixed target."
                    )
                yield [_from_hepmc(one) for one in final]
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{path} cannot be read as HepMC ({error}). Check `simulation.hepmc`.") from error
    raise InputError(f"{path} ends after {count} HepMC events. Give a file with more, or simulate fewer.")


def collide(collisions: Iterator[Collision], event_ids: np.ndarray) -> Particles:
    """Return the particles of the next collisions, each drawn back to the plane before its start."""
    taken = list(islice(collisions, len(event_ids)))
    event_id = np.repeat(event_ids, [len(one) for one in taken])
    rows = np.array([particle for one in taken for particle in one]).reshape(-1, 8)
    seen = (rows[:, 4] > 0) & (rows[:, 7] < SOLENOID_Z[-1]) & ~np.isin(np.abs(rows[:, 0]), NEUTRINOS)
    code, mass, px, py, pz, x, y, z = rows[seen].T
    pdg = code.astype(np.int64)
    plane = np.maximum(np.searchsorted(SOLENOID_Z, z, "right") - 1, 0)
    flown = (SOLENOID_Z[plane] - z) / pz
    new = np.full(len(pdg), -1)
    x, y = x + flown * px, y + flown * py
    born = Particles(
        event_id[seen], new, pdg, charge_of(pdg), mass, plane, x, y, px, py, pz, np.zeros(len(x))
    )
    return born.after(np.sqrt(x**2 + y**2 + SOLENOID_Z[plane] ** 2))
