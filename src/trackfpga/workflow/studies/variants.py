"""Runs of one config with some keys changed. They share every stage that a change does not reach."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from trackfpga.config import Config, Scan, Tune, override
from trackfpga.config.loading import unknown_key
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json
from trackfpga.workflow.folder import RunFolder, dependencies, value_hash


class SharedStages(RunFolder):
    """Names each stage after all that it depends on, so that variants never displace one another."""

    def __init__(self, run: RunFolder) -> None:
        super().__init__(run.path / "variants")
        self.path.mkdir(exist_ok=True)

    def stage(
        self,
        name: str,
        work: Callable[[Path], None],
        *,
        settings: Mapping[str, Any],
        inputs: Iterable[Path] = (),
    ) -> Path:
        inputs = list(inputs)
        name = f"{name}-{value_hash(dependencies(settings, inputs))[:16]}"
        with FileLock(self.path / f".{name}.lock"):  # parallel trials wait for one another's graphs
            return super().stage(name, work, settings=settings, inputs=inputs)

    def tell(self, message: str) -> None:
        """A study reports its points, not their stages."""


def variant(config: Config, changes: Mapping[str, Any], source: str) -> Config:
    """Return `config` with `changes`, and without its studies, so that a longer one keeps its points."""
    return override(config.model_copy(update={"scan": Scan(), "tune": Tune()}), changes, source)


def check_keys(keys: Iterable[str], source: str) -> None:
    for key in keys:
        if complaint := unknown_key(Config, key.split(".")):
            raise InputError(f"{source}: {complaint}")


def value_of(config: BaseModel, key: str) -> Any:
    """Return a key's value as the schema typed it."""
    return reduce(getitem, key.split("."), config.model_dump(mode="json"))


def chosen_trial(config: Config, folder: Path, choice: str) -> Config:
    """Return `config` with the settings of a trial in a run folder: its number, or `best` for the top AUC."""
    path = folder / "tune/trials.json"
    if not path.exists():
        raise InputError(f"{folder} holds no finished study. Run `trackfpga tune` with the same --out first.")
    trials = {str(row["trial"]): row for row in read_json(path)["trials"] if row["state"] == "complete"}
    trials["best"] = max(trials.values(), key=lambda row: row["auc"])
    if choice not in trials:
        raise InputError(f"{path} has no complete trial {choice}. Choose one of: {', '.join(trials)}.")
    return override(config, trials[choice]["settings"], f"trial {choice}")
