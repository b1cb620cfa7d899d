"""Write docs/config.md from the schema, and docs/commands.md from the commands.

A test fails where one is out of date.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from trackfpga.cli import main
from trackfpga.config import Config
from trackfpga.config.methods import built_in_methods
from trackfpga.config.section import descriptions

DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = """\
# Config keys

A config is a YAML file. Every key has a default, and an unknown key is an error. `--set` changes a key
for one command, and takes its value as YAML:

```sh
trackfpga preprocess configs/quickstart.yaml --set graphs.max_slope=1 --set 'simulation.momentum=[2, 5]'
```

A line `extends: other.yaml` starts from another config, named relative to this one.
With `--model`, `--set` takes the keys that need no training: {adjustable}.
A key that the `method` does not read is an error too.
`scripts/write_references.py` writes this page from the schema.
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
        meaning = descriptions(schema)[name].replace("|", "\\|")
        if len(allowed := choices(field.annotation)) > 1 and not all(
            f"`{one}`" in meaning for one in allowed
        ):
            meaning += f" Choices: {', '.join(f'`{one}`' for one in allowed)}."
        rows.append(f"| `{name}` | `{default}` | {meaning} |")
    title = f"`{path[:-1]}`\n\n{' '.join(str(schema.__doc__).split())}" if path else "Top level"
    yield f"## {title}\n\n" + "\n".join(rows) + "\n"
    yield from sections


def commands() -> Iterator[str]:
    yield "# Commands\n\n`scripts/write_references.py` writes this page from their `--help`.\n"
    top = click.Context(
        main, info_name="trackfpga", terminal_width=110, max_content_width=110, **main.context_settings
    )
    yield f"```text\n{main.get_help(top)}\n```\n"
    for name, command in main.commands.items():
        yield f"## {name}\n\n```text\n{command.get_help(click.Context(command, top, name))}\n```\n"


def pages() -> dict[Path, str]:
    adjustable = dict.fromkeys(key for spec in built_in_methods().values() for key in spec.adjustable)
    introduction = INTRODUCTION.format(adjustable=", ".join(f"`{key}`" for key in (*adjustable, "hardware")))
    return {
        DOCS / "config.md": "\n".join([introduction, *tables(Config)]),
        DOCS / "commands.md": "\n".join(commands()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
