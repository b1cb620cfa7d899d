"""Particles through ACTS's generic detector, which is TrackML's, with ACTS's fast simulation."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.errors import needs_extra
from trackfpga.detectors.trackml import geometry as trackml

with needs_extra("acts"):
    import acts
    import acts.examples

QUIET = acts.logging.FATAL
BARCODE = [f"particle_id_{part}" for part in ("pv", "sv", "part", "gen", "subpart")]
PARTICLE_COLUMNS = [*BARCODE, "particle_type", "process", "vx", "vy", "vz", "vt", "px", "py", "pz", "m", "q"]
LOWEST_MOMENTUM = 0.05


@cache
def generic_detector() -> Any:
    return acts.examples.GenericDetector(
        logLevel=QUIET, surfaceLogLevel=QUIET, layerLogLevel=QUIET, volumeLogLevel=QUIET
    )


@cache
def solenoid() -> Any:
    """Return the field, from its first terms in the distance from the axis."""
    z = np.arange(-3400.0, 3401.0, 50.0)
    r = np.arange(0.0, 1201.0, 50.0)[:, None]
    axial = trackml.axial_field(z)
    first = np.gradient(axial, z)
    second = np.gradient(first, z)
    columns = np.broadcast_arrays(r, z, -r / 2 * first, axial - r**2 / 4 * second)
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        np.savetxt(Path(folder, "field.txt"), np.column_stack([own.T.ravel() for own in columns]))
        return acts.MagneticFieldMapRz(str(Path(folder, "field.txt")))


def sequencer(events: int) -> Any:
    return acts.examples.Sequencer(
        events=events, numThreads=1, logLevel=QUIET, trackFpes=False, outputTimingFile=""
    )


@cache
def modules() -> pd.DataFrame:
    """Return each sensor's place and bounds, by its `geometry_id`."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        steps = sequencer(1)
        geometry = generic_detector().trackingGeometry()
        steps.addWriter(
            acts.examples.CsvTrackingGeometryWriter(
                level=QUIET, trackingGeometry=geometry, outputDir=folder, writePerEvent=False
            )
        )
        steps.run()
        return pd.read_csv(Path(folder, "detectors.csv"), index_col="geometry_id").query("module_id > 0")


def crossings(particles: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return where the particles cross sensors, in order. `particle` is a row of `particles`."""
    barcodes = dict.fromkeys(BARCODE, 0) | {"particle_id_pv": 1, "particle_id_part": particles.index + 1}
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        table = particles.assign(**barcodes, process=0, vt=0.0)[PARTICLE_COLUMNS]
        table.to_csv(Path(folder, "event000000000-particles.csv"), index=False)
        steps = sequencer(1)
        steps.addReader(
            acts.examples.CsvParticleReader(
                level=QUIET, inputDir=folder, inputStem="particles", outputParticles="particles"
            )
        )
        steps.addAlgorithm(
            acts.examples.FatrasSimulation(
                level=QUIET,
                inputParticles="particles",
                outputParticles="simulated",
                outputSimHits="hits",
                randomNumbers=acts.examples.RandomNumbers(seed=seed),
                trackingGeometry=generic_detector().trackingGeometry(),
                magneticField=solenoid(),
                generateHitsOnSensitive=True,
                emScattering=True,
                emEnergyLossIonisation=True,
                pMin=LOWEST_MOMENTUM,
            )
        )
        steps.addWriter(
            acts.examples.CsvSimHitWriter(
                level=QUIET, inputSimHits="hits", outputDir=folder, outputStem="hits"
            )
        )
        steps.run()
        hits = pd.read_csv(Path(folder, "event000000000-hits.csv"))
    return hits.assign(particle=hits.particle_id_part - 1).sort_values(
        ["particle", "index"], ignore_index=True
    )
