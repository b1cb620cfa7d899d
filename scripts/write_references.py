"""Write the manual's references: of the config keys, the commands and the public names.

A test fails where one is out of date.
"""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import trackfpga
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
API = """\
# API reference

These names of `trackfpga`, and the config's sections in `trackfpga.config`, keep working from release to
release. Everything else may change. The examples start from [these lines](python.md#examples).
`scripts/write_references.py` writes this page from the docstrings.
"""
STAGES = {
    "Config": "Config load_config",
    "Hits": "simulate_hits simulate_stream read_hits iter_hits filter_hits",
    "A finished model": "load_model Model track fit_tracks predict evaluate find_tracklets track_with_kernel",
    "Files, in chunks": "track_files predict_files executor",
    "Graphs": "build_graphs Graphs Scaling",
    "Training": "Run RunFolder split_events train_network",
    "Fixed point": "FixedModel Format quantize_network train_quantization_aware train_integers",
    "Firmware": "write_project verify synthesize estimate read_report",
    "Studies": "tune scan Budget fit_run fit_model",
    "Your own network": "from_torch register_network export_checkpoint",
    "Your own detector": "Detector register_detector",
    "Your own method": "MethodSpec register_method Method Edges EdgeClassifier FixedClassifier Core Backend",
    "Errors": "TrackfpgaError InputError CheckError MissingToolError",
}
METHODS = {
    "Model": "with_settings graphs threshold save",
    "Graphs": "from_pairs of_events edge_hits to_pyg to_networkx",
    "Detector": "graphs simulate views positions",
    "Method": "graphs load_network fit quantize predict track evaluate",
}
"""Those of a class that a program calls, or that a subclass fills in."""
WIDTH = 90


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


def signature(name: str, thing: Any) -> str:
    """Types lose the names of their modules, and a long list has one argument a line."""
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"class {name}({thing.__base__.__name__})"
    whole = inspect.signature(thing)
    arguments = [str(own) for own in whole.parameters.values() if own.name != "self"]
    keywords = [own.kind is own.KEYWORD_ONLY for own in whole.parameters.values() if own.name != "self"]
    if any(keywords):
        arguments.insert(keywords.index(True), "*")
    if thing is Config:
        arguments = ["**keys"]
    returned = "" if inspect.isclass(thing) else f" -> {inspect.formatannotation(whole.return_annotation)}"
    *arguments, returned = map(_short, [*arguments, returned])
    start = f"{'class' if inspect.isclass(thing) else 'def'} {name}("
    if len(line := f"{start}{', '.join(arguments)}){returned}") <= WIDTH:
        return line
    return "".join([start, *(f"\n    {own}," for own in arguments), f"\n){returned}"])


def _short(text: str) -> str:
    text = re.sub(r"Annotated\[(\w+), .*\]", r"\1", text)
    text = re.sub(r"= (<.*>|[A-Z]\w+\(.+\))$", "= ...", text)
    return re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Za-z])(?![^']*'$)", "", text)


def described(thing: Any) -> str:
    """Turn a docstring's arguments into a list, and its example into a block."""
    text, _, example = (inspect.getdoc(thing) or "").partition("Example:\n")
    text = re.sub(r"^    (\*?\w[\w, ]*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^ {4,}", "  ", text.replace("Args:\n", ""), flags=re.MULTILINE)
    text = text.replace("Raises:\n- ", "Raises ").replace("Returns:\n  ", "Returns: ")
    text = re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", text)
    return text.strip() + "\n" + f"\n```pycon\n{textwrap.dedent(example)}\n```\n" * bool(example)


def api() -> Iterator[str]:
    yield API
    for stage, names in STAGES.items():
        yield f"## {stage}\n"
        for name in names.split():
            thing = getattr(trackfpga, name)
            yield f"### `{name}`\n\n```text\n{signature(name, thing)}\n```\n\n{described(thing)}"
            for method in METHODS.get(name, "").split():
                own = getattr(thing, method)
                yield f"```text\n{signature(f'{name}.{method}', own)}\n```\n\n{described(own)}"


def pages() -> dict[Path, str]:
    adjustable = dict.fromkeys(key for spec in built_in_methods().values() for key in spec.adjustable)
    introduction = INTRODUCTION.format(adjustable=", ".join(f"`{key}`" for key in (*adjustable, "hardware")))
    return {
        DOCS / "config.md": "\n".join([introduction, *tables(Config)]),
        DOCS / "commands.md": "\n".join(commands()),
        DOCS / "api.md": "\n".join(api()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
