"""The VELO's core: the search with the network in Verilog, or the network alone, in Verilog or HLS."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Design
from trackfpga.hardware.rtl.bench import Bench, Streamed
from trackfpga.hardware.scorer.core import ScorerCore
from trackfpga.methods.triplets import features as windows
from trackfpga.methods.triplets import nearest
from trackfpga.methods.triplets.rtl.core import SearchCore
from trackfpga.methods.triplets.rtl.design import block_rams
from trackfpga.methods.triplets.rtl.words import HITS, NAME
from trackfpga.nn.model import Model

log = logging.getLogger(__name__)


def searches_on_chip(design: Design) -> bool:
    search, alone = design.triplets.search, design.hardware.network_alone
    if alone is None:
        alone = (design.hardware.device.bram or math.inf) < block_rams(search.max_station_hits)
    return search.mode == "nearest" and not alone


def simulated_search(model: Model, points: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the triplets of `nearest_triplets` and their integer logits, as the Verilog gives them."""
    return SearchCore(model).simulated_search(points, starts)


class TripletCore(ScorerCore):
    """The network alone. Where the chip searches, all that concerns the Verilog goes to a `SearchCore`."""

    name = NAME
    item = "triplet"

    @property
    def _is_nearest(self) -> bool:
        return self.model.design.triplets.features == "nearest"

    @property
    def features(self) -> tuple[str, ...]:  # type: ignore[override]
        return nearest.FEATURES if self._is_nearest else windows.FEATURES

    @property
    def features_page(self) -> Path:  # type: ignore[override]
        return Path(__file__).with_name("nearest.md.j2" if self._is_nearest else "features.md.j2")

    @property
    def _verilog(self) -> Any:
        return SearchCore(self.model) if searches_on_chip(self.model.design) else super()

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        search, hardware = model.design.triplets.search, model.design.hardware
        if searches_on_chip(model.design):
            return SearchCore.write_rtl(model, folder, hits)
        if search.mode == "nearest" and not hardware.network_alone:
            log.warning(
                f"The search needs {block_rams(search.max_station_hits)} block RAMs, and {hardware.part} has "
                f"{hardware.device.bram:g}, so the core is the network alone. "
                "`hardware.network_alone=true` asks for that."
            )
        return super().write_rtl(model, folder, hits)

    @classmethod
    def stream_vectors(cls, bench: Bench, vectors: Path) -> Streamed:
        takes_hits = bench.field_map.streams[0].name == HITS
        stream = SearchCore.stream_vectors if takes_hits else super().stream_vectors
        return stream(bench, vectors)

    def timing(self, bench: Bench, vectors: Path) -> dict[str, Any]:
        return self._verilog.timing(bench, vectors)

    def mapped(self, project: Path, family: str) -> dict[str, Any] | None:
        return self._verilog.mapped(project, family)

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        return self._verilog.estimate(hits)
