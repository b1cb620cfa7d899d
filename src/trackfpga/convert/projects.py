"""A back end's sources with their test vectors, and the proof that they equal `FixedModel`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from trackfpga.convert import hls, rtl, trigger
from trackfpga.convert.bench import run_bench, run_graphs
from trackfpga.convert.core import Core, cores_of, named_cores, require_firmware
from trackfpga.convert.vectors import corner_graphs, encoded, write_vectors
from trackfpga.errors import InputError
from trackfpga.files import read_json, write_json
from trackfpga.graphs import Graphs, truncate
from trackfpga.model import Model
from trackfpga.tools import side_by_side


class Backend(Protocol):
    """What a back end's module offers."""

    def write(self, cores: Sequence[Core], folder: Path) -> None:
        """Write the sources and the bench."""

    def vectors_folder(self, folder: Path, core: str) -> Path:
        """Return where a core's test vectors belong."""

    def build(self, folder: Path, core: str, simulator: str) -> Path:
        """Return the compiled bench of a core."""


BACKENDS: dict[str, Backend] = {"hls": hls, "rtl": rtl}


def write_project(model: Model, backend: str, folder: str | Path, hits: pd.DataFrame) -> None:
    """Write the sources of `backend`, with the first events of `hits` and corner cases as test vectors."""
    folder, hits = Path(folder), vector_events(model, hits)
    require_firmware(model.design, backend)
    if model.on_chip:
        trigger.write(model, folder, hits)
    else:
        _write_cores(model, backend, folder, model.graphs(hits))
    write_json(
        folder / "project.json", {"backend": backend, "cores": [core.name for core in named_cores(model)]}
    )


def vector_events(model: Model, hits: pd.DataFrame) -> pd.DataFrame:
    return hits[hits.event_id.isin(np.unique(hits.event_id)[: model.design.hardware.test_graphs])]


def _write_cores(model: Model, backend: str, folder: Path, graphs: Mapping[int, Graphs]) -> None:
    cores = cores_of(model)
    BACKENDS[backend].write(list(cores.values()), folder)
    for number, core in cores.items():
        events = truncate(graphs[number], core.capacity).graphs
        vectors = Graphs.concatenate([encoded(core.fixed, events), corner_graphs(core.fixed, core.capacity)])
        write_vectors(core.fixed, vectors, BACKENDS[backend].vectors_folder(folder, core.name))


def verify(folder: str | Path, simulator: str = "cxxrtl") -> dict[str, Any]:
    """Compile a project's sources as they are now, and run its vectors. Any difference is a `CheckError`."""
    folder = Path(folder)
    project = read_json(folder / "project.json")
    backend = BACKENDS[project["backend"]]

    def compared(core: str) -> int:
        vectors = backend.vectors_folder(folder, core)
        return run_bench(backend.build(folder, core, simulator), vectors, str(vectors)).compared

    counts = side_by_side(compared, project["cores"], f"verifying {project['backend']}")
    cores = {
        core: {"compared": count, "mismatches": 0}
        for core, count in zip(project["cores"], counts, strict=True)
    }
    return {"backend": project["backend"], "compared": sum(counts), "mismatches": 0, "cores": cores}


def find_projects(folder: Path) -> list[Path]:
    """Return `folder` if it is a project, or else the projects in it."""
    found = sorted(folder.glob("project.json")) or sorted(folder.glob("[!.]*/project.json"))
    if not found:
        raise InputError(
            f"{folder} holds no converted project. Name the folder that `trackfpga convert` wrote."
        )
    return [path.parent for path in found]


def firmware_logits(model: Model, backend: str, graphs: Mapping[int, Graphs]) -> dict[int, np.ndarray]:
    """Return the integer logits that the compiled sources give `graphs`, which must fit the capacity."""
    cores = cores_of(model)
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        BACKENDS[backend].write(list(cores.values()), Path(folder))

        def logits(number: int) -> np.ndarray:
            core = cores[number]
            if not len(graphs[number].edges):
                return np.empty(0, np.int64)
            program = BACKENDS[backend].build(Path(folder), core.name, core.hardware.simulator)
            return run_graphs(
                program, core.fixed, encoded(core.fixed, graphs[number]), f"{backend}, {core.name}"
            ).logits

        return dict(zip(cores, side_by_side(logits, cores, f"running {backend}"), strict=True))
