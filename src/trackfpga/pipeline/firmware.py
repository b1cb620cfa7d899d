"""The stages that start from a finished model, whether a run trained it or it is shipped."""

import hashlib
import shutil
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from trackfpga.config import Simulation
from trackfpga.convert import verify, write_project
from trackfpga.convert.core import cores_of
from trackfpga.errors import InputError
from trackfpga.files import read_json, whole_file, write_json
from trackfpga.graphs import Graphs
from trackfpga.model import Model
from trackfpga.pipeline.folder import RunFolder, value_hash
from trackfpga.simulate import simulate_hits
from trackfpga.synth import synthesize

# The `hardware` keys that a back end does not read.
UNREAD = {
    "hls": {"backends", "lanes", "node_lanes", "timed_graph", "simulator"},
    "rtl": {"backends", "hls"},
}


class Firmware:
    """A model's projects and their figures. The test vectors come from `graphs`."""

    def __init__(self, folder: RunFolder, model: Model, graphs: Mapping[int, Graphs]) -> None:
        self.folder, self.model, self.graphs = folder, model, graphs
        self._projects: dict[str, Path] = {}

    @classmethod
    def on_simulated_events(cls, folder: RunFolder, model: Model) -> Self:
        hits = simulate_hits(Simulation(events=model.design.hardware.test_graphs), seed=0)
        return cls(folder, model, model.graphs(hits))

    def project(self, backend: str) -> Path:
        """Return the folder of a back end's verified sources."""
        hardware = self.model.design.hardware

        def convert(out: Path) -> None:
            write_project(self.model, backend, out, self.graphs)
            write_json(out / "verification.json", verify(out, hardware.simulator))

        if backend not in self._projects:
            cores = [
                (c.name, c.fixed, c.threshold, c.features, c.capacity) for c in cores_of(self.model).values()
            ]
            settings = {
                "model": value_hash(cores),
                "vectors": _graphs_hash(self.graphs.values()),
                "hardware": hardware.model_dump(exclude=UNREAD[backend]),
            }
            self._projects[backend] = self.folder.stage(backend, convert, settings=settings)
        return self._projects[backend]

    def verification(self, backend: str) -> dict[str, Any]:
        return read_json(self.project(backend) / "verification.json")

    @cached_property
    def synth(self) -> Path:
        """Measure the `rtl` project. The result also lies at the top of the folder, where its paths start."""
        result = self.folder.path / "synth.json"
        if result.exists() and b'"evidence"' not in result.read_bytes():
            raise InputError(
                f"{result} would be overwritten, and is not one of ours. Move it, or choose another --out."
            )
        stage = self.folder.stage(
            "synth",
            lambda out: write_json(out / "synth.json", synthesize(self.model, self.project("rtl"))),
            settings={
                "hardware": self.model.design.hardware.model_dump(
                    include={"part", "timed_graph", "simulator"}
                )
            },
            inputs=[self.project("rtl")],
        )
        with whole_file(result) as copy:
            shutil.copyfile(stage / "synth.json", copy)
        return stage


def _graphs_hash(segments: Iterable[Graphs]) -> str:
    digest = hashlib.sha256()
    for graphs in segments:
        for array in vars(graphs).values():
            digest.update(array.tobytes())
    return digest.hexdigest()
