"""The stages of a run. Asking for one brings it, and those before it, up to date."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from trackfpga.config import Config, Design
from trackfpga.evaluation import evaluate
from trackfpga.files import read_json, write_json
from trackfpga.ingest import input_files
from trackfpga.model import load_model
from trackfpga.pipeline import steps
from trackfpga.pipeline.firmware import Firmware
from trackfpga.pipeline.folder import RunFolder, seconds_of
from trackfpga.report import Results, summary_table


class Run:
    """Each property is a stage's folder, and names the config keys and inputs that the stage depends on."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.config, self.folder = config, folder

    def _stage(
        self, name: str, work: Callable[[Path], None], keys: Iterable[str] = (), inputs: Iterable[Path] = ()
    ) -> Path:
        settings = {key: reduce(getattr, key.split("."), self.config) for key in keys}
        return self.folder.stage(name, work, settings=settings, inputs=inputs)

    @cached_property
    def hits(self) -> Path:
        files = self.config.data.train
        return self._stage(
            "hits",
            lambda out: steps.gather_hits(self.config, out),
            keys=["detector"] if files else ["detector", "seed", "simulation"],
            inputs=input_files(files) if files else [],
        )

    @cached_property
    def graphs(self) -> Path:
        return self._stage(
            "graphs",
            lambda out: steps.split_graphs(self.config, self.hits, out),
            keys=["filters", "graphs", "training.split", "seed"],
            inputs=[self.hits],
        )

    @cached_property
    def holdout(self) -> Path:
        """The graphs to evaluate on, which training never sees."""
        files = self.config.data.evaluate or (self.graphs / steps.TEST_HITS,)
        return self._stage(
            "holdout",
            lambda out: steps.holdout_graphs(self.config, files, out),
            keys=["filters", "graphs"],
            inputs=input_files(files),
        )

    def preprocess(self) -> list[Path]:
        """The holdout comes first, so that a bad evaluation file is refused before any long work."""
        return [self.holdout, self.graphs]

    @cached_property
    def train(self) -> Path:
        self.preprocess()
        checkpoint = self.config.network.checkpoint
        return self._stage(
            "train",
            lambda out: steps.train_networks(self.config, self.graphs, out),
            keys=["network", "training", "seed"],
            inputs=[self.graphs, *([checkpoint] if checkpoint else [])],
        )

    @cached_property
    def quantize(self) -> Path:
        return self._stage(
            "quantize",
            lambda out: steps.quantize_networks(self.config, self.graphs, self.train, out),
            keys=["quantization"],
            inputs=[self.train, self.graphs],
        )

    @cached_property
    def model(self) -> Path:
        """All that `--model` needs, in the form of a shipped model."""
        return self._stage(
            "model",
            lambda out: steps.assemble_model(self.config, self.graphs, self.train, self.quantize).save(out),
            keys=Design.model_fields,
            inputs=[self.train, self.quantize, self.graphs],
        )

    @cached_property
    def firmware(self) -> Firmware:
        return Firmware(
            self.folder, load_model(self.model), steps.load_graphs(self.config, self.holdout, "holdout")
        )

    @cached_property
    def evaluate(self) -> Path:
        return self._stage(
            "evaluate",
            lambda out: write_json(out / "metrics.json", evaluate(self.firmware.model, self.firmware.graphs)),
            inputs=[self.model, self.holdout],
        )

    @staticmethod
    def graph_figures(stage: Path) -> dict[str, Any]:
        return read_json(stage / steps.FIGURES)

    def physics(self) -> Results:
        """The results that need no firmware."""
        metrics = read_json(self.evaluate / "metrics.json")
        return Results(self.config, self.graph_figures(self.holdout), metrics)

    @cached_property
    def report(self) -> Path:
        results, firmware, backends = self.physics(), self.firmware, self.config.hardware.backends
        results = replace(results, verified={backend: firmware.verification(backend) for backend in backends})
        inputs = [self.evaluate, self.holdout, *map(firmware.project, backends)]
        if "rtl" in backends:
            inputs.append(firmware.synth)
            seconds = seconds_of(firmware.project("rtl")) + seconds_of(firmware.synth)
            results = replace(results, synth=read_json(firmware.synth / "synth.json"), synth_seconds=seconds)

        def write(out: Path) -> None:
            (out / "summary.md").write_text(summary_table(results) + "\n", encoding="utf-8")

        return self._stage("report", write, keys=["name", "targets", "data.evaluate"], inputs=inputs)
