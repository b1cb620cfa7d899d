"""ACTS's own track finding on a table of TrackML hits: triplet seeding, the CKF and ambiguity resolution.

The settings are those of ACTS's examples for this detector, but that seeds reach to an eta of 4.
"""

import json
import tempfile
import time
from pathlib import Path

import acts
import acts.examples
import numpy as np
import pandas as pd
from acts.examples import reconstruction, simulation

from trackfpga.detectors.trackml import fatras
from trackfpga.detectors.trackml import geometry as trackml

MIN_PT = 0.5
FEWEST_HITS = 6
UNITS = acts.UnitConstants
SENSOR = ["volume_id", "layer_id", "module_id"]


class WithoutBookkeeping:
    """A sequencer that leaves out what ACTS's helpers add only to compare with the truth."""

    LEFT_OUT = (
        acts.examples.TrackTruthMatcher,
        acts.examples.SeedsToProtoTracks,
        acts.examples.SeedsToTracks,
    )

    def __init__(self, steps: object) -> None:
        self.steps = steps

    def addAlgorithm(self, algorithm: object) -> None:
        if not isinstance(algorithm, self.LEFT_OUT):
            self.steps.addAlgorithm(algorithm)

    def addWhiteboardAlias(self, alias: str, name: str) -> None:
        if "matching" not in alias:
            self.steps.addWhiteboardAlias(alias, name)

    def __getattr__(self, name: str) -> object:
        return getattr(self.steps, name)


class Clock(acts.examples.IAlgorithm):
    """Notes the process's CPU time when the chain gets here."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, level=fatras.QUIET)
        self.seconds = 0.0

    def execute(self, context: object) -> object:
        self.seconds = time.process_time()
        return acts.examples.ProcessCode.SUCCESS


class Collector(acts.examples.IAlgorithm):
    """Keeps the rows of the hits of each track."""

    def __init__(self) -> None:
        super().__init__(name="Collector", level=fatras.QUIET)
        kinds = {
            "tracks": acts.examples.ConstTrackContainer,
            "simhits": acts.examples.SimHitContainer,
            "measurement_simhits_map": acts.examples.MeasurementSimHitsMap,
        }
        self.handles = [acts.examples.ReadDataHandle(self, kind, name) for name, kind in kinds.items()]
        for handle, name in zip(self.handles, kinds, strict=True):
            handle.initialize(name)
        self.tracks: list[list[int]] = []

    def execute(self, context: object) -> object:
        link = acts.examples.IndexSourceLink.fromSourceLink
        tracks, hits, hit_of_measurement = (handle(context.eventStore) for handle in self.handles)
        rows = [hit.index for hit in hits]
        row_of = {measurement: rows[hit] for measurement, hit in hit_of_measurement}
        for track in tracks:
            states = [own for own in track.trackStatesReversed if own.typeFlags.isMeasurement]
            self.tracks.append([row_of[link(own.uncalibratedSourceLink).index()] for own in states])
        return acts.examples.ProcessCode.SUCCESS


def acts_tracks(event: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Return the track of each hit of an event, and the CPU seconds from space points to resolved tracks."""
    sensors = fatras.modules().reset_index()[["geometry_id", *SENSOR]]
    geometry_id = event[SENSOR].merge(sensors, how="left").geometry_id.to_numpy()
    clocks = Clock("Start"), Clock("End")
    collector = Collector()
    with tempfile.TemporaryDirectory() as name:
        steps = fatras.sequencer(1)
        _add_measurements(steps, event.assign(geometry_id=geometry_id), Path(name))
        steps.addAlgorithm(clocks[0])
        _add_chain(WithoutBookkeeping(steps), Path(name))
        steps.addAlgorithm(clocks[1])
        steps.addAlgorithm(collector)
        steps.run()
    track_id = np.full(len(event), -1)
    # A shared hit goes to the longest of its tracks.
    for number, rows in enumerate(sorted(collector.tracks, key=len)):
        track_id[rows] = number
    return track_id, clocks[1].seconds - clocks[0].seconds


def _add_measurements(steps: object, hits: pd.DataFrame, folder: Path) -> None:
    """The hits are smeared already, so ACTS takes them as they are, with the sensors' resolutions."""
    columns = dict.fromkeys(fatras.BARCODE, 0) | {"geometry_id": hits.geometry_id}
    columns |= {
        "tx": hits.x,
        "ty": hits.y,
        "tz": hits.z,
        "tt": 0,
        "tpx": hits.x,
        "tpy": hits.y,
        "tpz": hits.z,
    }
    columns |= dict.fromkeys(("te", "deltapx", "deltapy", "deltapz", "deltae"), 0) | {
        "index": np.arange(len(hits))
    }
    pd.DataFrame(columns).to_csv(folder / "event000000000-hits.csv", index=False)
    steps.addReader(
        acts.examples.CsvSimHitReader(
            level=fatras.QUIET, inputDir=str(folder), inputStem="hits", outputSimHits="simhits"
        )
    )
    entries = [
        {
            "volume": volume,
            "value": {
                "smearing": [
                    {"index": axis, "type": "Exact", "stddev": error}
                    for axis, error in enumerate(trackml.RESOLUTIONS[trackml.sensor_kind(volume)])
                ]
            },
        }
        for volume in trackml.VOLUMES
    ]
    header = {"format-version": 0, "value-identifier": "digitization-configuration"}
    (folder / "digi.json").write_text(json.dumps({"acts-geometry-hierarchy-map": header, "entries": entries}))
    simulation.addDigitization(
        steps, _geometry(), fatras.solenoid(), folder / "digi.json", logLevel=fatras.QUIET
    )


def _add_chain(steps: object, folder: Path) -> None:
    (folder / "seeding.json").write_text(json.dumps([{"volume": volume} for volume in (7, 8, 9)]))
    reconstruction.addSeeding(
        steps,
        _geometry(),
        fatras.solenoid(),
        seedFinderConfigArg=reconstruction.SeedFinderConfigArg(
            r=(None, 200),
            deltaR=(1, 300),
            collisionRegion=(-250, 250),
            z=(-2000, 2000),
            maxSeedsPerSpM=1,
            sigmaScattering=5,
            radLengthPerSeed=0.1,
            minPt=MIN_PT,
            impactMax=3,
            cotThetaMax=np.sinh(4),
        ),
        seedFinderOptionsArg=reconstruction.SeedFinderOptionsArg(bFieldInZ=trackml.CENTRAL_FIELD * UNITS.T),
        initialSigmas=[1, 1, UNITS.degree, UNITS.degree, 0, UNITS.ns],
        initialSigmaQoverPt=0.1,
        initialSigmaPtRel=0.1,
        geoSelectionConfigFile=folder / "seeding.json",
        logLevel=fatras.QUIET,
    )
    reconstruction.addCKFTracks(
        steps,
        _geometry(),
        fatras.solenoid(),
        reconstruction.TrackSelectorConfig(
            pt=(MIN_PT, None), loc0=(-4, 4), nMeasurementsMin=FEWEST_HITS, maxHoles=2, maxOutliers=2
        ),
        reconstruction.CkfConfig(
            chi2CutOffMeasurement=15,
            chi2CutOffOutlier=25,
            numMeasurementsCutOff=1,
            seedDeduplication=True,
            stayOnSeed=True,
        ),
        logLevel=fatras.QUIET,
    )
    reconstruction.addAmbiguityResolution(
        steps,
        reconstruction.AmbiguityResolutionConfig(
            maximumSharedHits=3, nMeasurementsMin=FEWEST_HITS, maximumIterations=1_000_000
        ),
        logLevel=fatras.QUIET,
    )


def _geometry() -> object:
    return fatras.generic_detector().trackingGeometry()
