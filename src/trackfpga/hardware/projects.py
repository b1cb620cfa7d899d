"""A back end's sources with their test vectors, and the proof that they equal the model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config.methods import known_methods
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.tools import parallel_map
from trackfpga.hardware.backends import Backend, backend_for, backend_of
from trackfpga.hardware.core import cores_of
from trackfpga.nn.model import Model


def write_project(model: Model, backend: str, folder: str | Path, hits: pd.DataFrame | None = None) -> None:
    """Write a model's sources, with their test vectors.

    Args:
        model: A finished model.
        backend: `hls`, `rtl`, `opencl`, `sycl` or `onnx`, as far as the model's method lists them.
        folder: Where to write.
        hits: Their first `hardware.test_graphs` events join the corner cases as test vectors.

    Example:
        >>> trackfpga.write_project(trackfpga.load_model("redvid-encreg"), "hls", "project")
        >>> Path("project/encoder/firmware/encoder.cpp").exists()
        True
    """
    chosen = backend_for(model, backend)
    Path(folder).mkdir(parents=True, exist_ok=True)
    chosen.write(model, Path(folder), None if hits is None else vector_events(model, hits))
    cores = [core.name for core in cores_of(model).values()]
    write_json(
        Path(folder, "project.json"), {"method": model.design.method, "backend": backend, "cores": cores}
    )


def vector_events(model: Model, hits: pd.DataFrame) -> pd.DataFrame:
    return hits[hits.event_id.isin(np.unique(hits.event_id)[: model.design.hardware.test_graphs])]


def open_project(folder: Path) -> tuple[dict[str, Any], Backend]:
    """Return the content of `project.json`, and the back end that wrote it."""
    project = read_json(path := folder / "project.json")
    spec = known_methods().get(project.get("method", ""))
    if not (spec and project.get("backend") in spec.backends and project.get("cores")):
        raise InputError(f"{path} is damaged, or needs a --plugin. Run `trackfpga convert` again.")
    return project, backend_of(spec, project["backend"])


def verify(folder: str | Path, simulator: str = "cxxrtl") -> dict[str, Any]:
    """Compile a project's sources as they are now, and run its vectors. Any difference is a `CheckError`.

    Args:
        folder: One that `write_project` wrote.
        simulator: For Verilog, `cxxrtl` or `verilator`.

    Example:
        >>> small = trackfpga.load_model("redvid-encreg").with_settings({"hardware.kernel.max_hits": 16})
        >>> trackfpga.write_project(small, "hls", "project")
        >>> trackfpga.verify("project")["mismatches"]
        0
    """
    project, chosen = open_project(Path(folder))
    counts = parallel_map(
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
