"""The config keys that a stage depends on: those that are declared, and any other that it is seen to read."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from trackfpga.config import Config, Design
from trackfpga.config.loading import unknown_key
from trackfpga.config.section import is_under, watching
from trackfpga.workflow.folder import RunFolder

Settings = TypeVar("Settings", bound=Design)
IN_THE_INPUTS = ("detector", "method", "data.train", "data.evaluate")
"""Every stage that these shape either declares them, or has inputs that they shape."""


class _NewKey(BaseException):
    """Ends a stage's work, whatever a plug-in catches."""


def run_stage(
    folder: RunFolder,
    config: Settings,
    name: str,
    work: Callable[[Settings, Path], None],
    *,
    keys: Iterable[str],
    more: Mapping[str, Any],
    inputs: Iterable[Path] = (),
) -> Path:
    """Bring a stage up to date. It depends on `keys`, on the settings in `more`, and on `inputs`.

    If `work` reads another key, the folder notes that, and the stage depends on it from then on.
    """
    noted = folder.path / f".{name}.keys"
    earlier = noted.read_text(encoding="utf-8", errors="replace").split() if noted.exists() else []
    known = [*keys, *(key for key in earlier if not unknown_key(type(config), key.split(".")))]
    inputs = list(inputs)

    def note(key: str) -> None:
        if is_under(key, (*known, *IN_THE_INPUTS)):
            return
        known.append(key)
        with noted.open("a", encoding="utf-8") as file:
            file.write(f"{key}\n")
        if settings_at(config, [key]):
            raise _NewKey  # The result would be filed under settings that lack this one.

    def watched_work(out: Path) -> None:
        own = config.model_copy(deep=True)
        with watching(own, note):
            work(own, out)

    while True:
        with suppress(_NewKey):
            return folder.stage(
                name, watched_work, settings=settings_at(config, known) | dict(more), inputs=inputs
            )


def settings_at(config: Design, keys: Iterable[str]) -> dict[str, Any]:
    """Keys at their defaults are left out, so that a later release's new keys outdate no stage."""
    defaults = Config()
    values = {key: attrgetter(key)(config) for key in keys}
    return {
        key: value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value
        for key, value in values.items()
        if value != attrgetter(key)(defaults)
    }
