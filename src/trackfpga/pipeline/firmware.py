"""The stages that start from a finished model, whether a run trained it or it is shipped."""

import shutil
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from trackfpga.config import Simulation
from trackfpga.convert import verify, write_project
from trackfpga.convert.core import require_firmware
from trackfpga.convert.projects import vector_events
from trackfpga.errors import InputError
from trackfpga.files import read_json, whole_file, write_json
from trackfpga.model import Model
from trackfpga.pipeline.folder import RunFolder, value_hash
from trackfpga.simulate import simulate_hits
from trackfpga.synth import cost_model, synthesize, vendor

# The `hardware` keys that a back end does not read.
_LIMITS = {"time_limit_minutes", "max_unrolled_products"}
UNREAD: dict[str, dict[str, Any]] = {
    "hls": dict.fromkeys(("backends", "must_fit", "lanes", "node_lanes", "timed_graph", "simulator"), True)
    | {"vendor": _LIMITS | {"implement"}},
    "rtl": dict.fromkeys(("backends", "must_fit", "hls"), True)
    | {"vendor": _LIMITS | {"csim", "synth", "cosim", "export"}},
}


def withdraw_synth(folder: RunFolder) -> bool:
    """Remove the copy of `synth.json` at the top of a folder. Return False if the file there is not ours."""
    path = folder.path / "synth.json"
    if path.exists() and b'"evidence"' in path.read_bytes():
        path.unlink()
    return not path.exists()


class Firmware:
    """A model's projects and their figures. The test vectors come from `hits`."""

    def __init__(self, folder: RunFolder, model: Model, hits: pd.DataFrame) -> None:
        self.folder, self.model, self.hits = folder, model, hits
        self._projects: dict[str, Path] = {}

    @classmethod
    def on_simulated_events(cls, folder: RunFolder, model: Model) -> Self:
        hits = simulate_hits(Simulation(events=model.design.hardware.test_graphs), seed=0)
        return cls(folder, model, hits)

    def project(self, backend: str) -> Path:
        """Return the folder of a back end's verified sources."""
        hardware = self.model.design.hardware

        require_firmware(self.model.design, backend)

        def convert(out: Path) -> None:
            if backend == "rtl":
                cost_model.refuse_oversized(self.model)
            write_project(self.model, backend, out, self.hits)
            write_json(out / "verification.json", verify(out, hardware.simulator))

        if backend not in self._projects:
            model, hits = self.model, vector_events(self.model, self.hits)
            segments = [(n, own.integers, model.threshold(n)) for n, own in model.segments.items()]
            settings = {
                "model": value_hash((segments, model.design.graphs, model.design.filters, model.capacity)),
                "vectors": value_hash(pd.util.hash_pandas_object(hits, index=False).to_numpy().tobytes()),
                "hardware": hardware.model_dump(exclude=UNREAD[backend]),
            }
            self._projects[backend] = self.folder.stage(backend, convert, settings=settings)
        return self._projects[backend]

    def verification(self, backend: str) -> dict[str, Any]:
        return read_json(self.project(backend) / "verification.json")

    @cached_property
    def synth(self) -> Path:
        """Measure the `rtl` project with Yosys, and return the stage's folder."""
        return self._published(self._yosys_stage)

    def synth_with(self, tool: str) -> Path:
        """Measure the firmware with `yosys` or a vendor's tool, and return that tool's own stage folder."""
        return self._published(self._yosys_stage if tool == "yosys" else lambda: self._vendor_stage(tool))

    def _published(self, measure: Callable[[], Path]) -> Path:
        """Copy a stage's result to the top of the folder, where its paths start.

        The copy answers the latest request, so a request that fails leaves none.
        """
        result = self.folder.path / "synth.json"
        if not withdraw_synth(self.folder):
            raise InputError(
                f"{result} would be overwritten, and is not one of ours. Move it, or choose another --out."
            )
        stage = measure()
        with whole_file(result) as copy:
            shutil.copyfile(stage / "synth.json", copy)
        return stage

    def _yosys_stage(self) -> Path:
        project = self.project("rtl")
        return self.folder.stage(
            "synth",
            lambda out: write_json(out / "synth.json", synthesize(self.model, project)),
            settings={"hardware": self._measuring_keys()},
            # Not Vivado's scripts: another clock or switch changes nothing that Yosys reads.
            inputs=sorted(
                path for part in ("src", "bench") for path in (project / part).rglob("*") if path.is_file()
            ),
        )

    def _vendor_stage(self, tool: str) -> Path:
        name, backend = f"synth-{tool}", vendor.TOOLS[tool].backend
        if backend == "hls":
            vendor.refuse_oversized(self.model)
        project = self.project(backend)
        command = vendor.find_command(tool, self.model, project)

        def measure(out: Path) -> None:
            # A stage that fails is discarded, so the logs move into it only at the end.
            attempt = self.folder.path / "logs" / f"{tool}-{datetime.now():%Y%m%d-%H%M%S-%f}"
            figures = vendor.run_vendor(tool, command, self.model, project, attempt, published_as=name)
            for core in attempt.iterdir():
                shutil.move(core, out)
            attempt.rmdir()
            write_json(out / "synth.json", figures)

        settings = {"executable": str(Path(command[0]).resolve()), "hardware": self._measuring_keys()}
        return self.folder.stage(name, measure, settings=settings, inputs=[project])

    def _measuring_keys(self) -> dict[str, Any]:
        return self.model.design.hardware.model_dump(include={"part", "timed_graph", "simulator"})
