"""The stages that start from a finished model, whether a run trained it or it is shipped."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from trackfpga.config import Config, Design, Simulation
from trackfpga.core.errors import InputError, MissingToolError
from trackfpga.core.files import atomic_file, read_json, write_json
from trackfpga.core.sources import source_keys
from trackfpga.hardware import cost_model
from trackfpga.hardware.backends import backend_of, require_backend
from trackfpga.hardware.core import measured_backend
from trackfpga.hardware.figures import synthesize
from trackfpga.hardware.hls.link import link
from trackfpga.hardware.nextpnr.flow import run_nextpnr
from trackfpga.hardware.nextpnr.tools import device_options, find_tools
from trackfpga.hardware.projects import vector_events, verify, write_project
from trackfpga.hardware.vendor import flows as vendor
from trackfpga.methods.method import IN_FIXED_POINT
from trackfpga.nn.model import Model, load_model, shipped_models
from trackfpga.workflow.folder import (
    RESUME,
    RunFolder,
    is_complete,
    is_of_this_release,
    settings_of,
    value_hash,
)
from trackfpga.workflow.keys import run_stage
from trackfpga.workflow.steps import HITS

SHAPING_KEYS = [
    key for key in Design.model_fields if key not in ("name", "conditions", "hardware", "tracking")
]
PROJECT_KEYS = [
    *SHAPING_KEYS,
    "tracking.threshold",
    "hardware.max_nodes",
    "hardware.max_edges",
    "hardware.test_graphs",
]
"""They shape the project of every back end."""


def project_keys(design: Design, backend: str) -> list[str]:
    return [*PROJECT_KEYS, *(f"hardware.{key}" for key in backend_of(design.spec, backend).hardware_keys)]


def withdraw_synth(folder: RunFolder) -> bool:
    """Remove the copy of `synth.json` at the top of a folder. Return False if the file there is not ours."""
    path = folder.path / "synth.json"
    if path.exists() and all(key in path.read_bytes() for key in (b'"format_version"', b'"evidence":')):
        path.unlink()
    return not path.exists()


def _model_hash(model: Model) -> str:
    design = model.design.in_effect()
    segments = [(number, own.stored()[1], model.threshold(number)) for number, own in model.segments.items()]
    shaping = {key: value for key, value in design.items() if key in SHAPING_KEYS}
    return value_hash((segments, shaping, model.capacity, model.design.hardware.test_graphs))


def is_of_another_model(project: Path) -> bool:
    """Whether a project lies in a run folder whose model is not the one that it was made from."""
    model = project.resolve().with_name("model")
    made_from = (
        settings_of(project).get("model") if is_complete(model) and is_of_this_release(project) else None
    )
    return made_from is not None and made_from != _model_hash(load_model(model))


class Firmware:
    """A model's projects and their figures. The test vectors come from `hits`."""

    def __init__(self, folder: RunFolder, model: Model, hits: pd.DataFrame | None) -> None:
        self.folder = folder
        self.model = model
        self.hits = hits
        self._projects: dict[str, Path] = {}

    @classmethod
    def on_simulated_events(cls, folder: RunFolder, model: Model) -> Self:
        """A detector with no simulator gets random graphs."""
        design = model.design
        simulation = Simulation(events=design.hardware.test_graphs)
        config = Config(simulation=simulation, seed=0, method=design.method, options=design.options)
        return cls(folder, model, model.detector.simulate(config))

    @classmethod
    def of_stored(cls, folder: RunFolder, name: str, changes: Mapping[str, Any]) -> Self:
        """A run folder has events like those of its training. A shipped model must simulate them."""
        model = load_model(name).with_settings(changes)
        own = Path(name, "holdout", HITS)
        if name in shipped_models() or not is_complete(own.parent):
            return cls.on_simulated_events(folder, model)
        return cls(folder, model, pd.read_parquet(own))

    def project(self, backend: str) -> Path:
        """Return the folder of a back end's verified sources."""
        design = self.model.design
        require_backend(design, backend)

        def convert(watched: Design, out: Path) -> None:
            if backend == "rtl":
                cost_model.refuse_oversized(self.model)
            write_project(replace(self.model, design=watched), backend, out, self.hits)
            try:
                write_json(out / "verification.json", verify(out, design.hardware.simulator))
            except MissingToolError as error:
                raise MissingToolError(
                    f"{error}\nThe sources are in {self._unverified(backend, out)}, for `trackfpga verify`."
                ) from error

        if backend not in self._projects:
            if backend in IN_FIXED_POINT:
                self.model.experience.warn_of_lost_auc()
            vectors = None if self.hits is None else vector_events(self.model, self.hits).to_csv(index=False)
            more = {"model": _model_hash(self.model), "vectors": value_hash(vectors), **self._source(backend)}
            keys = project_keys(design, backend)
            self._projects[backend] = run_stage(self.folder, design, backend, convert, keys=keys, more=more)
            link(self._projects[backend])
        return self._projects[backend]

    def _unverified(self, backend: str, sources: Path) -> Path:
        """Keep a project that cannot be run here, since its compiler may be on another machine."""

        def copy(out: Path) -> None:
            shutil.copytree(sources, out, ignore=shutil.ignore_patterns(RESUME), dirs_exist_ok=True)

        files = sorted(filter(Path.is_file, sources.rglob("*")))
        link(kept := self.folder.stage(f"{backend}-unverified", copy, settings={}, inputs=files))
        return kept

    def verification(self, backend: str) -> dict[str, Any]:
        return read_json(self.project(backend) / "verification.json")

    @cached_property
    def synth(self) -> Path:
        """Measure with Yosys, or count a transformer's memory, and return the stage's folder."""
        return self._published(self._yosys_stage)

    def synth_with(self, tool: str) -> Path:
        """Measure the firmware with `yosys`, `nextpnr` or a vendor's tool, and return its stage folder."""
        stages = {"yosys": self._yosys_stage, "nextpnr": self._nextpnr_stage}
        return self._published(stages.get(tool, lambda: self._vendor_stage(tool)))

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
        with atomic_file(result) as copy:
            shutil.copyfile(stage / "synth.json", copy)
        return stage

    def _yosys_stage(self) -> Path:
        backend = measured_backend(self.model.design)
        project = self.project(backend)
        return self.folder.stage(
            "synth",
            lambda out: self._write_figures(out, synthesize(self.model, project, self.verification(backend))),
            settings=self._measuring_settings(backend),
            # Not Vivado's scripts: another clock or switch changes nothing that Yosys reads.
            inputs=sorted(
                path
                for part in ("src", "bench", "encoder")
                for path in (project / part).rglob("*")
                if path.is_file()
            ),
        )

    def _nextpnr_stage(self) -> Path:
        name = "synth-nextpnr"
        require_backend(self.model.design, "rtl")
        device_options(self.model.design.hardware.part)
        tools = find_tools()
        project = self.project("rtl")

        def measure(out: Path) -> None:
            with self._attempt("nextpnr", out) as attempt:
                figures = run_nextpnr(tools, self.model, project, attempt, published_as=name)
            self._write_figures(out, figures)

        settings = {"version": tools.version()} | self._measuring_settings("rtl")
        return self.folder.stage(name, measure, settings=settings, inputs=[project])

    @contextmanager
    def _attempt(self, tool: str, out: Path) -> Iterator[Path]:
        """A stage that fails is discarded, so a tool's logs move into it only at the end."""
        attempt = self.folder.path / "logs" / f"{tool}-{datetime.now():%Y%m%d-%H%M%S-%f}"
        yield attempt
        for core in attempt.iterdir():
            shutil.move(core, out)
        attempt.rmdir()

    def _vendor_stage(self, tool: str) -> Path:
        name = f"synth-{tool}"
        flow = vendor.flow_of(tool, self.model.design)
        vendor.refuse_oversized(flow, self.model)
        project = self.project(flow.backend)
        command = vendor.find_command(tool, self.model, project)
        earlier = self._exported_kernel() if flow.needs_ip else None

        def measure(out: Path) -> None:
            with self._attempt(tool, out) as attempt:
                figures = vendor.run_vendor(
                    tool, command, self.model, project, attempt, published_as=name, ip=earlier
                )
            self._write_figures(out, figures)

        settings = {"executable": str(Path(command[0]).resolve())} | self._measuring_settings(flow.backend)
        return self.folder.stage(name, measure, settings=settings, inputs=filter(None, [project, earlier]))

    def _exported_kernel(self) -> Path:
        """A block design takes the kernel as an IP block, which Vitis HLS makes."""
        if not self.model.design.hardware.vendor.export:
            raise InputError(
                "The block design needs the kernel as an IP block. Set `hardware.vendor.export=true`."
            )
        return self._vendor_stage("vitis-hls")

    def _write_figures(self, out: Path, figures: dict[str, Any]) -> None:
        totals = self.model.design.hardware.totals.model_dump(exclude_none=True)
        write_json(out / "synth.json", figures | ({"totals": totals} if totals else {}))

    def _measuring_settings(self, backend: str) -> dict[str, Any]:
        hardware = self.model.design.hardware.model_dump(
            include={"part", "totals", "timed_graph", "simulator"}
        )
        return {"hardware": hardware} | self._source(backend)

    def _source(self, backend: str) -> dict[str, str]:
        spec = self.model.design.spec
        return source_keys(Firmware, self.model.detector, spec.method, spec.core, spec.backends[backend])
