"""LHCb's Vertex Locator."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.files import has_ending
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import step_efficiency
from trackfpga.detectors.checks import Require, requirer
from trackfpga.detectors.detector import Chunk, Detector, side_and_end_views
from trackfpga.detectors.trackml.simulator import toy_velo
from trackfpga.detectors.velo import geometry as velo
from trackfpga.detectors.velo.reader import owners, read_velo_event
from trackfpga.methods.triplets.graphs import build_triplets


class Velo(Detector):
    name = "velo"
    columns, whole = ("x", "y", "z", "module"), ("module", "kind")
    optional, text = ("kind", "other_particles"), ("other_particles",)
    methods = ("triplets",)
    max_hits = 50_000
    truth_remedy = "Give events that have `montecarlo`, or a table with the column particle_id."
    toy_simulator = True
    file_kind = "velo"

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        triplets = build_triplets(hits.assign(hit_id=np.arange(len(hits))), design.triplets.search)
        rows = triplets.hit_id
        truth = _share_a_particle(hits, rows[triplets.edge_index]) if self.has_truth(hits) else None
        return {0: replace(triplets, hit_id=hits.hit_id.to_numpy()[rows], edge_truth=truth)}

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        event, module, z = (hits[name].to_numpy() for name in ("event_id", "module", "z"))
        known = (module >= 0) & (module < velo.MODULES)
        require(known, "module", f"is no module. Number them from 0 to {velo.MODULES - 1}.")
        for name, reach in (("x", velo.MAX_OFFSET), ("y", velo.MAX_OFFSET), ("z", velo.MAX_Z)):
            require(np.abs(hits[name].to_numpy()) < reach, name, "lies outside the VELO. Give lengths in mm.")
        order, in_place = np.lexsort((z, module, event)), np.ones(len(z), bool)
        step, same_module = np.diff(z[order]), np.diff(module[order]) == 0
        in_place[order[1:]] = ((step < velo.LEAST_SPACING) == same_module) | (np.diff(event[order]) > 0)
        remedy = "Correct module_prefix_sum or the column module, and give lengths in mm."
        require(
            in_place, "z", f"does not suit the hit's module, as modules follow one another in z. {remedy}"
        )
        return hits

    def simulate(self, config: Config) -> pd.DataFrame:
        return toy_velo(config.simulation.events, config.seed)

    def views(self, hits: pd.DataFrame) -> list[dict[str, np.ndarray]]:
        return side_and_end_views(hits, " (mm)")

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        sought = owners(hits).query(f"kind != {velo.NOT_SOUGHT}")
        hit_id, module = (hits[name].to_numpy()[sought.row] for name in ("hit_id", "module"))
        return step_efficiency(sought.assign(hit_id=hit_id, layer=module, along=module), graphs)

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
        hits = read_velo_event(path, number := self.event_number(path) or 0, truth)
        yield [number], self.complete(hits, requirer(hits, lambda row, name: f"{path}, {name} of hit {row}"))


def _share_a_particle(hits: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return whether some particle has all three hits of each triplet."""
    owned = owners(hits)
    place = owned.groupby("row").cumcount().to_numpy()
    particles = np.full((len(hits), place.max(initial=0) + 1), -1)
    particles[owned.row, place] = owned.particle_id
    shared = np.zeros(rows.shape[1], bool)
    for column in particles.T:
        tried = np.flatnonzero(column[rows[0]] >= 0)
        wanted = column[rows[0, tried], None]
        shared[tried] |= np.all([(particles[row[tried]] == wanted).any(axis=1) for row in rows[1:]], axis=0)
    return shared
