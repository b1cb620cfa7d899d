"""`init`: a config to start from. The data come first, and then the keys that it sets."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from trackfpga.config.loading import load_config, override
from trackfpga.config.schema import Config
from trackfpga.config.section import descriptions
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file, is_pipe

_PACKAGE = Path(__file__).parents[1]
STARTERS = next(filter(Path.is_dir, (_PACKAGE / "starters", _PACKAGE.parents[1] / "configs")))
"""A wheel holds the checkout's configs."""
OF_ONE_DETECTOR = {"redvid": "redvid", "pixels": "trackml", "acts": "acts"}
OF_OUR_SAMPLES: dict[str, Any] = {
    "data.train": (),
    "data.evaluate": (),
    "training.event_ranges": None,
    "targets": {},
}
"""What a config says of the events behind a shipped model does not hold for a user's."""
PLACES = {"simulation": -1, "training": 1, "quantization": 2, "tracking": 3, "hardware": 4, "tune": 5}
"""Sections come in the order of the stages; the others shape the graphs or the network."""
SHORT_LINES = 32
WIDTH = 110


def write_starter(name: str, path: Path, full: bool = False) -> None:
    """With `full`, every other key that the method reads is there too, as a comment."""
    starters = {file.stem: file for file in sorted(STARTERS.glob("*.yaml"))}
    if name not in starters:
        raise InputError(f"There is no starter config `{name}`. Use one of: {', '.join(starters)}.")
    if path.exists() and not is_pipe(path):
        raise InputError(f"{path} exists already. Choose another name.")
    config = override(load_config(starters[name]), OF_OUR_SAMPLES | {"name": path.stem})
    lines = (_full if full else _short)(config, name)
    with atomic_file(path) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _short(config: Config, starter: str) -> list[str]:
    changed = config.model_dump(mode="json", exclude_defaults=True)
    data = changed.pop("data", {})
    plain = {key: getattr(config, key) for key in ("format_version", "name", "detector", "method")}
    plain |= {key: value for key, value in changed.items() if not isinstance(value, dict)}
    head = [
        f"# A start from {starter}. `trackfpga init --full` lists and explains every key.",
        "data:",
        "  train: []  # files or folders of hits with truth; with none, the detector's simulator, if any",
        "  evaluate: []  # files to evaluate on; with none, a share of those events is held out",
        *_explained(config.data, data),
        "",
        *(f"{key}: {_inline(value)}" for key, value in plain.items()),
        "",
    ]
    sections = sorted(
        (key for key in changed if key not in plain and changed[key]), key=lambda key: PLACES.get(key, 0)
    )
    blocks = {key: [f"{key}:", *_explained(getattr(config, key), changed[key])] for key in sections}
    for key in reversed(sections):  # A long config has its last sections written across the line.
        if len(head) + sum(map(len, blocks.values())) > SHORT_LINES:
            across = yaml.safe_dump(changed[key], default_flow_style=True, sort_keys=False, width=80)
            blocks[key] = f"{key}: {across}".splitlines()
    return [*head, *chain(*blocks.values())]


def _explained(section: Any, values: Mapping[str, Any]) -> Iterator[str]:
    """A key gets the first sentence of its description, where that fits the line."""
    meanings = descriptions(type(section)) if isinstance(section, BaseModel) else {}
    for key, value in values.items():
        line = f"  {key}: {_inline(value)}"
        meaning = re.split(r"(?<!\.)\. ", meanings.get(key, ""))[0].removesuffix(".")
        yield explained if meaning and len(explained := f"{line}  # {meaning}") <= WIDTH else line


def _full(config: Config, starter: str) -> list[str]:
    read = {
        key: value
        for key, value in config.in_effect().items()
        if OF_ONE_DETECTOR.get(key, config.detector) == config.detector and key != "targets"
    }
    title = f"# A start from {starter}. A key behind a # has its default; remove the # to change it."
    return [title, *_lines(config, {"data": read["data"]} | read, "")]


def _inline(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10_000).strip()[1:-1]


def _lines(section: BaseModel, read: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in read.items():
        own = getattr(section, key)
        field = type(section).model_fields[key]
        text = type(own).__doc__ if isinstance(own, BaseModel) else descriptions(type(section)).get(key)
        meaning = " ".join(str(text).split())
        yield from [""] * (not indent)
        yield from textwrap.wrap(
            meaning, WIDTH, initial_indent=f"{indent}## ", subsequent_indent=f"{indent}## "
        )
        if isinstance(own, BaseModel):
            yield f"{indent}{key}:"
            yield from _lines(own, value, f"{indent}  ")
        else:
            is_default = own == field.default and key != "format_version"
            yield f"{indent}{'# ' * is_default}{key}: {_inline(value)}"
