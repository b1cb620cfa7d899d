"""Simulate events with ACTS, and write them with its own CSV writers. It needs the extra `acts`.

python scripts/acts_samples.py generic --events 100 --particles 50 -o barrel
"""

import json
import tempfile
from pathlib import Path

import acts
import acts.examples
import click
from acts.examples import simulation

PIXEL, SHORT_STRIP, LONG_STRIP = (0.015, 0.015), (0.023, 0.35), (0.035, 3.1)
"""The resolution of each local coordinate, mm."""
RESOLUTIONS = {
    "generic": {7: PIXEL, 8: PIXEL, 9: PIXEL}
    | dict.fromkeys((12, 13, 14), SHORT_STRIP)
    | dict.fromkeys((16, 17, 18), LONG_STRIP),
    "telescope": {1: PIXEL},
}
"""By volume."""
QUIET = acts.logging.ERROR


def write_sample(
    kind: str, folder: Path, events: int, particles: int, seed: int = 1, field: float = 2.0
) -> None:
    """`generic` is ACTS's barrel with endcaps; `telescope` has six planes across x, and takes no field."""
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "generic":
        detector = acts.examples.GenericDetector(logLevel=QUIET)
        eta, phi, spread = 2.5, 3.14159, (0.01, 0.01, 50)
    else:
        planes = [30, 60, 90, 120, 150, 180]
        detector = acts.examples.TelescopeDetector(
            bounds=[100, 100], positions=planes, stereos=[0] * 6, rotDirection=0, logLevel=QUIET
        )
        eta, phi, spread, field = 0.1, 0.1, (0, 5, 5), 0
    geometry = detector.trackingGeometry()
    magnet = acts.ConstantBField(acts.Vector3(0, 0, field * acts.UnitConstants.T))
    rnd = acts.examples.RandomNumbers(seed=seed)
    chain = acts.examples.Sequencer(
        events=events, numThreads=1, logLevel=QUIET, trackFpes=False, outputDir=str(folder)
    )
    simulation.addParticleGun(
        chain,
        momentumConfig=simulation.MomentumConfig(0.5, 10, transverse=True, logUniform=True),
        etaConfig=simulation.EtaConfig(-eta, eta, uniform=True),
        phiConfig=simulation.PhiConfig(-phi, phi),
        particleConfig=simulation.ParticleConfig(1, acts.PdgParticle.ePionPlus, randomizeCharge=True),
        multiplicity=particles,
        vtxGen=acts.examples.GaussianVertexGenerator(
            mean=acts.Vector4(0, 0, 0, 0), stddev=acts.Vector4(*spread, 0)
        ),
        rnd=rnd,
    )
    simulation.addFatras(chain, geometry, magnet, rnd, outputDirCsv=folder)
    digitization = {
        "acts-geometry-hierarchy-map": {
            "format-version": 0,
            "value-identifier": "digitization-configuration",
        },
        "entries": [{"volume": volume, "value": _smearing(own)} for volume, own in RESOLUTIONS[kind].items()],
    }
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(digitization, file)
        file.flush()
        simulation.addDigitization(chain, geometry, magnet, file.name, outputDirCsv=folder, rnd=rnd)
    selection = [acts.GeometryIdentifier(volume=volume) for volume in RESOLUTIONS[kind]]
    chain.addAlgorithm(
        acts.examples.SpacePointMaker(
            level=QUIET,
            inputMeasurements="measurement_subset",
            outputSpacePoints="spacepoints",
            trackingGeometry=geometry,
            geometrySelection=selection,
        )
    )
    chain.addWriter(
        acts.examples.CsvSpacePointWriter(level=QUIET, inputSpacePoints="spacepoints", outputDir=str(folder))
    )
    chain.addWriter(
        acts.examples.CsvTrackingGeometryWriter(level=QUIET, trackingGeometry=geometry, outputDir=str(folder))
    )
    chain.run()


def _smearing(resolutions: tuple[float, float]) -> dict:
    gauss = {"type": "Gauss", "mean": 0}
    return {"smearing": [gauss | {"index": axis, "stddev": own} for axis, own in enumerate(resolutions)]}


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(list(RESOLUTIONS)))
@click.option("--events", default=100)
@click.option("--particles", default=50)
@click.option("--seed", default=1)
@click.option("-o", "--output", "folder", required=True, type=Path)
def main(**arguments) -> None:
    write_sample(**arguments)


if __name__ == "__main__":
    main()
