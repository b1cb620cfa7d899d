"""`init`: a config to start from. Its own keys are set, and every other is there as a comment."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from trackfpga.config.loading import load_config
from trackfpga.config.section import descriptions
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file

_PACKAGE = Path(__file__).parents[1]
STARTERS = next(filter(Path.is_dir, (_PACKAGE / "starters", _PACKAGE.parents[1] / "configs")))
"""A wheel holds the checkout's configs."""
OF_ONE_DETECTOR = {"redvid": "redvid", "pixels": "trackml"}


def write_starter(name: str, path: Path) -> None:
    starters = {file.stem: file for file in sorted(STARTERS.glob("*.yaml"))}
    if name not in starters:
        raise InputError(f"There is no starter config `{name}`. Use one of: {', '.join(starters)}.")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    config = load_config(starters[name])
    read = {
        key: value
        for key, value in config.in_effect().items()
        if OF_ONE_DETECTOR.get(key, config.detector) == config.detector
    }
    title = f"# A start from {name}. A key behind a # has its default; remove the # to change it."
    with atomic_file(path) as partial:
        partial.write_text("\n".join([title, *_lines(config, read, "")]) + "\n", encoding="utf-8")


def _lines(section: BaseModel, read: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in read.items():
        own = getattr(section, key)
        field = type(section).model_fields[key]
        text = type(own).__doc__ if isinstance(own, BaseModel) else descriptions(type(section)).get(key)
        meaning = " ".join(str(text).split())
        yield from [""] * (not indent)
        yield from textwrap.wrap(
            meaning, 110, initial_indent=f"{indent}## ", subsequent_indent=f"{indent}## "
        )
        if isinstance(own, BaseModel):
            yield f"{indent}{key}:"
            yield from _lines(own, value, f"{indent}  ")
        else:
            text = yaml.safe_dump([value], default_flow_style=True, width=10_000).strip()[1:-1]
            yield f"{indent}{'# ' * (own == field.default and key != 'format_version')}{key}: {text}"
