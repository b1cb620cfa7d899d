"""Write docs/config.md from the schema. A test fails where the page is out of date."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from trackfpga.config import Config

PAGE = Path(__file__).parents[1] / "docs/config.md"
INTRODUCTION = """\
# Config keys

A config is a YAML file. Every key has a default, and an unknown key is an error. `--set` changes a key
for one command, and takes its value as YAML:

```sh
trackfpga run configs/quickstart.yaml --set hardware.lanes=4 --set 'simulation.momentum=[2, 5]'
```

A line `extends: other.yaml` starts from another config, named relative to this one.
With `--model`, `--set` takes the keys under `filters`, `tracking`, `tracks` and `hardware`.
`python scripts/write_config_reference.py` writes this page from the schema.
"""


def choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def tables(schema: type[BaseModel], path: str = "") -> Iterator[str]:
    rows, sections = ["| Key | Default | Meaning |", "|---|---|---|"], []
    for name, field in schema.model_fields.items():
        if isinstance(field.default, BaseModel):
            sections += tables(type(field.default), f"{path}{name}.")
            continue
        default = json.dumps(to_jsonable_python(field.default)).replace('"', "")
        meaning = " ".join(str(field.description).split())
        if len(allowed := choices(field.annotation)) > 1 and not all(
            f"`{one}`" in meaning for one in allowed
        ):
            meaning += f" Choices: {', '.join(f'`{one}`' for one in allowed)}."
        rows.append(f"| `{name}` | `{default}` | {meaning} |")
    title = f"`{path[:-1]}`\n\n{' '.join(str(schema.__doc__).split())}" if path else "Top level"
    yield f"## {title}\n\n" + "\n".join(rows) + "\n"
    yield from sections


def page() -> str:
    return "\n".join([INTRODUCTION, *tables(Config)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
