"""A finished model on the user's own files: its metrics and its report, with no training and no firmware."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trackfpga.config import Config, Data, Design, override
from trackfpga.config.section import is_under
from trackfpga.nn.model import load_model, model_folder
from trackfpga.report import Material
from trackfpga.workflow.folder import RunFolder
from trackfpga.workflow.run import Run

OWN_KEYS = ("data.truth_min_pt", "data.small_events", "seed", "report", "targets")
"""What may be set besides the keys that the model takes."""


class Assessment(Run):
    """It has the stages `holdout`, `evaluate` and `report` of a run."""

    _model_keys = tuple(Design.model_fields)

    def __init__(
        self, model: str, inputs: Sequence[Path], folder: RunFolder, changes: Mapping[str, Any]
    ) -> None:
        own = {key: value for key, value in changes.items() if is_under(key, OWN_KEYS)}
        self.finished = load_model(model).with_settings({k: v for k, v in changes.items() if k not in own})
        self._stored = model_folder(model) / "model.json"
        config = Config(**dict(self.finished.design), data=Data(evaluate=tuple(inputs)))
        super().__init__(override(config, own), folder)

    @property
    def _model_files(self) -> list[Path]:
        return [self._stored, *self._tables]

    def _material(self) -> tuple[Material, list[Path]]:
        return Material(self.physics(), self.finished, self.holdout_hits, histories={}), self._model_files
