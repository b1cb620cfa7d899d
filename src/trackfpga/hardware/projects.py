"""A back end's sources with their test vectors, and the proof that they equal the model."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.tools import side_by_side
from trackfpga.hardware.core import IN_FLOATS, named_cores, require_backend
from trackfpga.nn.model import Model


class Target(Protocol):
    """One kind of network on one back end."""

    def write(self, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        """Write the sources and the bench, with `hits` and corner cases as test vectors."""

    def check(self, folder: Path, core: str, simulator: str) -> int:
        """Run a core's vectors, and return how many results were compared. A difference is a `CheckError`."""


_OF_GRAPHS = {"hls": "graph_cores:HLS", "rtl": "graph_cores:RTL", "opencl": "opencl:"}
TARGETS = {
    "tracklets": _OF_GRAPHS,
    "edges": _OF_GRAPHS,
    "kalman": {"opencl": "opencl:"},
    "trigger": {"rtl": "trigger:"},
    "triplets": {"hls": "triplet_cores:HLS", "rtl": "triplet_cores:RTL", "sycl": "sycl:"},
    "transformer": {"hls": "encoder:", "onnx": "onnx:"},
}
"""By method and back end. Each is imported on demand, as it may need an extra."""


def target(method: str, backend: str) -> Any:
    return resolve_name(f"{__package__}.{TARGETS[method][backend]}")


def write_project(model: Model, backend: str, folder: str | Path, hits: pd.DataFrame | None = None) -> None:
    """Write the sources of `backend`, with the first events of `hits` and corner cases as test vectors."""
    require_backend(model.design, backend)
    if backend not in IN_FLOATS:
        model.require_reachable()
    chosen: Target = target(model.design.method, backend)
    Path(folder).mkdir(parents=True, exist_ok=True)
    chosen.write(model, Path(folder), None if hits is None else vector_events(model, hits))
    cores = [core.name for core in named_cores(model)]
    write_json(
        Path(folder, "project.json"), {"method": model.design.method, "backend": backend, "cores": cores}
    )


def vector_events(model: Model, hits: pd.DataFrame) -> pd.DataFrame:
    return hits[hits.event_id.isin(np.unique(hits.event_id)[: model.design.hardware.test_graphs])]


def verify(folder: str | Path, simulator: str = "cxxrtl") -> dict[str, Any]:
    """Compile a project's sources as they are now, and run its vectors. Any difference is a `CheckError`."""
    project = read_json(path := Path(folder, "project.json"))
    if project.get("backend") not in TARGETS.get(project.get("method", ""), ()) or not project.get("cores"):
        raise InputError(f"{path} is damaged. Run `trackfpga convert` again.")
    chosen: Target = target(project["method"], project["backend"])
    counts = side_by_side(
        lambda core: chosen.check(Path(folder), core, simulator),
        project["cores"],
        f"verifying {project['backend']}",
    )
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
