"""The stages of a run. Asking for one brings it, and those before it, up to date."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from trackfpga.config import Config, Design, override
from trackfpga.config.section import is_under
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.plugins import find_network
from trackfpga.core.sources import source_keys
from trackfpga.core.table_writing import write_table
from trackfpga.detectors import detector_of
from trackfpga.detectors.paths import hit_files, input_files
from trackfpga.hardware.core import measured_backend
from trackfpga.nn.model import Model, load_model
from trackfpga.workflow import steps
from trackfpga.workflow.firmware import Firmware, withdraw_synth
from trackfpga.workflow.folder import RunFolder, seconds_of
from trackfpga.workflow.inference.tables import assess
from trackfpga.workflow.keys import run_stage
from trackfpga.workflow.manifests import MANIFEST, read_manifest

if TYPE_CHECKING:  # the report's plotting libraries are slow to import, and most commands need none
    from trackfpga.report import Material, Results

Work = Callable[[Config, Path], None]
RECIPES = {"hits": 1, "geometry": 1, "graphs": 1, "train": 1, "quantize": 1}
"""An upgrade keeps these stages' results. Raise a number when a correction changes what its stage gives."""
SELECTION_KEYS = ["data.truth_min_pt", "data.small_events", "seed"]


class Run:
    """The stages of `config` in `folder`. Each property brings a stage up to date, and is its folder.

    `after_epoch` gets the segment, the epoch and the lowest validation loss so far.

    Example:
        >>> with RunFolder("run") as folder:
        ...     Run(trackfpga.load_config("tiny.yaml"), folder).model.as_posix()
        'run/model'
    """

    _model_keys: Iterable[str] = ()
    """Those that shape the finished model, and are not in its files."""

    def __init__(
        self, config: Config, folder: RunFolder, after_epoch: steps.AfterEpoch = lambda *_: None
    ) -> None:
        self.config = _without_results(config, folder.path)
        self.folder = folder
        self.after_epoch = after_epoch
        self._detector = detector_of(config)
        self._method = config.spec.method
        folder.protect([*config.data.train, *config.data.evaluate, *config.checkpoints])

    def _stage(
        self,
        name: str,
        work: Work,
        keys: Iterable[str] = (),
        inputs: Iterable[Path] = (),
        by: Iterable[Any] = (),
    ) -> Path:
        """`by` has the detector and the parts of the method that do the work."""
        more = source_keys(work, *by) | ({"recipe": RECIPES[name]} if name in RECIPES else {})
        if "plugins" in more:  # One file may hold several methods, with the same graphs.
            more["method"] = self.config.method
        config = self.config if name in ("hits", "geometry") else self._learned
        return run_stage(self.folder, config, name, work, keys=keys, more=more, inputs=inputs)

    @property
    def _graph_keys(self) -> list[str]:
        return ["detector", "method", *self.config.spec.graph_keys]

    @property
    def _own_network(self) -> list[Any]:
        """Its methods stand for its source, as the class itself would bring in torch's."""
        name = self.config.network.module
        kinds = find_network(name).__mro__ if name else ()
        own = (
            kind for kind in kinds if kind.__module__.partition(".")[0] not in ("torch", "torch_geometric")
        )
        return [method for kind in own for method in vars(kind).values() if inspect.isfunction(method)]

    @property
    def _tables(self) -> list[Path]:
        return list(self.config.conditions.tables.values())

    @property
    def _model_files(self) -> list[Path]:
        return [self.model]

    @cached_property
    def hits(self) -> Path:
        files = self.config.data.train
        simulated_from = filter(None, [*self._tables, self.config.simulation.hepmc])
        return self._stage(
            "hits",
            steps.gather_hits,
            keys=[
                "detector",
                *SELECTION_KEYS,
                *([] if files else ["simulation", "conditions", "redvid", "options"]),
            ],
            inputs=input_files(files) if files else simulated_from,
            by=[self._detector],
        )

    @cached_property
    def _learned(self) -> Config:
        """The config, with what its detector learns from the training events, if anything."""
        if not self._detector.must_learn(self.config):
            return self.config
        stage = self._stage(
            "geometry",
            lambda config, out: steps.learn_geometry(config, self.hits, out),
            keys=["training.split", "training.event_ranges", "seed"],
            inputs=[self.hits],
            by=[self._detector],
        )
        return override(self.config, read_json(stage / steps.GEOMETRY))

    @cached_property
    def graphs(self) -> Path:
        return self._stage(
            "graphs",
            lambda config, out: steps.split_graphs(config, self.hits, out),
            keys=[*self._graph_keys, "training.split", "training.event_ranges", "seed"],
            inputs=[self.hits, *self._tables],
            by=[self._detector, self._method],
        )

    @cached_property
    def holdout(self) -> Path:
        """The hits to evaluate on, which training never sees, and their graphs' figures."""
        files = self.config.data.evaluate
        test_share = None if files else self.graphs / steps.TEST_HITS
        return self._stage(
            "holdout",
            lambda config, out: steps.gather_holdout(config, test_share, out),
            keys=[*self._graph_keys, *SELECTION_KEYS],
            inputs=[*([test_share] if test_share else input_files(files)), *self._tables],
            by=[self._detector, self._method],
        )

    def preprocess(self) -> list[Path]:
        """The holdout comes first, so that a bad evaluation file is refused before any long work."""
        return [self.holdout, self.graphs]

    @cached_property
    def train(self) -> Path:
        self.preprocess()
        return self._stage(
            "train",
            lambda config, out: steps.train_networks(config, self.graphs, out, self.after_epoch),
            keys=[*self.config.spec.network_keys, "training", "seed"],
            inputs=[self.graphs, *self.config.checkpoints],
            by=[self._method, *self._own_network],
        )

    @cached_property
    def quantize(self) -> Path:
        own = [key for key in self.config.spec.quantization_keys if not is_under(key, ["quantization"])]
        return self._stage(
            "quantize",
            lambda config, out: steps.quantize_networks(config, self.graphs, self.train, out),
            keys=["quantization", "training", "seed", *own],
            inputs=[self.train, self.graphs],
            by=[self._method],
        )

    @cached_property
    def model(self) -> Path:
        """All that `--model` needs, in the form of a shipped model."""
        quantized = self.quantize if self.config.has_integers else None

        def assemble(config: Config, out: Path) -> None:
            model = steps.assemble_model(config, self.graphs, self.train, quantized)
            steps.with_experience(config, model, self.hits).save(out)
            withdraw_synth(self.folder)

        return self._stage(
            "model",
            assemble,
            keys=Design.model_fields,
            inputs=filter(None, [self.train, quantized, self.graphs, *self._tables]),
            by=[self._method],
        )

    @cached_property
    def finished(self) -> Model:
        return load_model(self.model)

    @cached_property
    def firmware(self) -> Firmware:
        return Firmware(self.folder, self.finished, self.holdout_hits)

    @cached_property
    def holdout_hits(self) -> pd.DataFrame:
        return pd.read_parquet(self.holdout / steps.HITS)

    @cached_property
    def evaluate(self) -> Path:
        def write(_: Config, out: Path) -> None:
            metrics, tables = assess(self.finished, self.holdout_hits)
            write_json(out / "metrics.json", metrics)
            for name, table in tables.items():
                write_table(table, out / f"{name}.csv")

        by = [self._detector, self._method]
        return self._stage("evaluate", write, self._model_keys, [*self._model_files, self.holdout], by)

    @staticmethod
    def graph_figures(stage: Path) -> dict[str, Any]:
        return read_json(stage / steps.FIGURES)

    def physics(self) -> "Results":
        """The results that need no firmware."""
        from trackfpga.report import Results

        metrics = read_json(self.evaluate / "metrics.json")
        return Results(self.config, self.graph_figures(self.holdout), metrics)

    @cached_property
    def report(self) -> Path:
        from trackfpga.report import summary_table, write_page

        events = self.holdout_hits.event_id.unique()
        if missing := [one for one in self.config.report.events if one not in events]:
            first = ", ".join(map(str, events[:5]))
            raise InputError(f"Event {missing[0]} has no hit to display. Choose another, such as {first}.")
        material, inputs = self._material()

        def write(_: Config, out: Path) -> None:
            write_page(material, out)
            (out / "summary.md").write_text(summary_table(material.results) + "\n", encoding="utf-8")

        by = [self._detector, self._method, self.config.spec.report]
        return self._stage("report", write, Config.model_fields, [self.evaluate, self.holdout, *inputs], by)

    def _material(self) -> tuple["Material", list[Path]]:
        """Return what the report shows, and the files behind it besides the metrics and the hits."""
        from trackfpga.report import Material

        results = with_firmware(self.physics(), self.firmware)
        studies = [self.folder.path / name for name in ("scan/scan.json", "tune/trials.json")]
        scan, tuned = (read_json(path) if path.is_file() else {} for path in studies)
        trained = read_json(self.train / steps.TRAINING)["segments"]
        histories = {number: own["history"] for number, own in trained.items()}
        inputs = [self.model, self.train, *map(self.firmware.project, results.verified)]
        inputs += [self.firmware.synth] if results.synth else []
        inputs += filter(Path.is_file, studies)
        material = Material(results, self.finished, self.holdout_hits, histories, scan, tuned.get("trials"))
        return material, inputs


def _without_results(config: Config, run: Path) -> Config:
    """A user's folder of hits may be one into which the run writes too, such as `train` with `--out .`"""

    def users_files(path: Path) -> list[Path]:
        if manifest := path.resolve().parent == run.resolve() and read_manifest(path):
            results = [MANIFEST, *manifest["outputs"]]
        elif path.resolve() == run.resolve() and (run / "synth.json").exists():
            results = ["synth.json"]
        else:
            return [path]
        if not (files := [file for file in hit_files(path) if file.name not in results]):
            raise InputError(f"{path} holds only this run's own results. Name your files of hits.")
        return files

    given = {"data.train": config.data.train, "data.evaluate": config.data.evaluate}
    found = {key: tuple(file for path in paths for file in users_files(path)) for key, paths in given.items()}
    return config if found == given else override(config, found)


def with_firmware(results: "Results", firmware: Firmware) -> "Results":
    """Verify the design's back ends, measure the one that `synth` reads, and add their figures."""
    design = firmware.model.design
    results = replace(results, verified={name: firmware.verification(name) for name in design.backends})
    if (measured := measured_backend(design)) not in design.backends:
        return results
    seconds = seconds_of(firmware.project(measured)) + seconds_of(firmware.synth)
    return replace(results, synth=read_json(firmware.synth / "synth.json"), synth_seconds=seconds)
