"""LHCb's Vertex Locator."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Config
from trackfpga.core.files import has_ending
from trackfpga.core.graphs.columns import numbered
from trackfpga.detectors.checks import Require, requirer
from trackfpga.detectors.detector import Chunk, Detector, side_and_end_views
from trackfpga.detectors.velo import geometry as velo
from trackfpga.detectors.velo.reader import owners, read_velo_event
from trackfpga.detectors.velo.simulator import toy_velo


class Velo(Detector):
    name = "velo"
    columns = ("x", "y", "z", "module")
    integers = ("module", "kind")
    optional = ("kind", "other_particles")
    extras = ("t",)
    text = ("other_particles",)
    methods = ()
    max_hits = 50_000
    truth_remedy = "Give events that have `montecarlo`, or a table with the column particle_id."
    toy_simulator = True
    file_kind = "velo"

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        event, module, z = (hits[name].to_numpy() for name in ("event_id", "module", "z"))
        known = (module >= 0) & (module < velo.MODULES)
        require(known, "module", f"is no module. Number them from 0 to {velo.MODULES - 1}.")
        for name, reach in (("x", velo.MAX_OFFSET), ("y", velo.MAX_OFFSET), ("z", velo.MAX_Z)):
            require(np.abs(hits[name].to_numpy()) < reach, name, "lies outside the VELO. Give lengths in mm.")
        remedy = "Correct module_prefix_sum or the column module, and give lengths in mm."
        complaint = f"does not suit the hit's module, as modules follow one another in z. {remedy}"
        require(_in_place(event, module, z), "z", complaint)
        return hits

    def simulate(self, config: Config) -> pd.DataFrame:
        return toy_velo(config.simulation.events, config.seed)

    def views(self, hits: pd.DataFrame) -> list[dict[str, np.ndarray]]:
        return side_and_end_views(hits, " (mm)")

    def owners(self, hits: pd.DataFrame) -> pd.DataFrame:
        return owners(hits)

    def owns(self, path: Path) -> bool:
        return has_ending(path, ".json", ".json.gz")

    def event_number(self, path: Path) -> int | None:
        numbers = re.findall(r"\d{1,18}", path.name)
        return int(numbers[-1]) if numbers and self.owns(path) else None

    def read(self, path: Path) -> Iterator[Chunk]:
        return self._read_event(path, truth=True) if self.owns(path) else super().read(path)

    def read_without_truth(self, path: Path) -> Iterator[Chunk]:
        return self._read_event(path, truth=False) if self.owns(path) else super().read_without_truth(path)

    def _read_event(self, path: Path, truth: bool) -> Iterator[Chunk]:
        number = self.event_number(path) or 0
        hits = read_velo_event(path, number, truth)
        yield [number], self.complete(hits, requirer(hits, lambda row, name: f"{path}, {name} of hit {row}"))


def _in_place(event: np.ndarray, module: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return whether each hit lies near the first of its module in z, and well beyond the modules before."""
    number, events = numbered(event)
    cell = number * velo.MODULES + module
    lowest, highest = (np.full((len(events), velo.MODULES), own) for own in (np.inf, -np.inf))
    np.minimum.at(lowest.ravel(), cell, z)
    np.maximum.at(highest.ravel(), cell, z)
    before = np.pad(np.maximum.accumulate(highest, axis=1)[:, :-1], ((0, 0), (1, 0)), constant_values=-np.inf)
    return (z < (lowest + velo.LEAST_SPACING).take(cell)) & (z >= (before + velo.LEAST_SPACING).take(cell))
