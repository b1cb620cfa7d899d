"""From YAML text and `--set` options to a checked config."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError

from trackfpga.config.schema import Config
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.files import refuse_newer

Settings = TypeVar("Settings", bound=BaseModel)


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type: YAML's own guesses misread `1e-3` and `695e0514`."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases of aliases can make a few lines stand for billions of values."""
        waiting = [node]
        for _ in range(limits.CONFIG_VALUES):
            if not waiting:
                return super().construct_document(node)
            if isinstance(inner := waiting.pop(), yaml.SequenceNode):
                waiting += inner.value
            elif isinstance(inner, yaml.MappingNode):
                waiting += [part for pair in inner.value for part in pair]
            if len(waiting) > limits.CONFIG_VALUES:
                break
        raise yaml.MarkedYAMLError(problem=f"there are over {limits.CONFIG_VALUES:,} values")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_config(path: str | Path, overrides: Iterable[str] = ()) -> Config:
    """Read the YAML config at `path`, and apply `overrides`, each written as for `--set`.

    Example:
        >>> load_config("tiny.yaml", ["training.epochs=5"]).training.epochs
        5
    """
    content = _read(Path(path), ())
    return override(_validate(Config, content, str(path)), parse_overrides(overrides), f"{path} with --set")


def _read(path: Path, extended_by: tuple[Path, ...]) -> dict:
    """Read a config, laid over the one that it names under `extends`."""
    try:
        with path.open("rb") as file:
            content = _parse(limits.read_at_most(file, limits.CONFIG_BYTES, path, "a config"), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a YAML config file.") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no settings. Write lines such as `name: my-run`.")
    if str(version := content.get("format_version")).isdecimal():
        refuse_newer(path, int(str(version)))
    if (base := content.pop("extends", None)) is None:
        return content
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself, by way of `extends`. Remove one of those lines.")
    return _merged(_read(path.parent / str(base), (*extended_by, path.resolve())), content)


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    # A study's list of keys is one value, not a section.
    return base | {
        key: value if key == "keys" else _merged(base.get(key), value) for key, value in changes.items()
    }


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    """Map each `a.b=value` to its key and its value, read as YAML."""
    changes = {}
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set {text}: there is no value. Write it as `--set section.key=value`.")
        changes[key.strip()] = _parse(value, f"--set {text}")
    return changes


def override(settings: Settings, changes: Mapping[str, Any], source: str = "--set") -> Settings:
    """Return `settings` with new values at dotted keys."""
    content = settings.model_dump()
    for key, value in changes.items():
        *sections, last = key.split(".")
        section = content
        for name in sections:
            section = section.setdefault(name, {})
            if not isinstance(section, dict):
                raise InputError(
                    f"{source}: `{name}` has no keys below it. Set `{name}` itself, not `{key}`."
                )
        section[last] = value
    return _validate(type(settings), content, source)


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}. Mend the YAML there.") from error
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply to be a config. Name a YAML config.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source} is not text. Name a YAML config, saved as UTF-8.") from error


def _validate(schema: type[Settings], content: dict, source: str) -> Settings:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        if fault["type"] == "extra_forbidden":
            raise InputError(f"{source}: {unknown_key(schema, fault['loc'])}") from error
        cause = fault["msg"].removeprefix("Value error, ")
        found = "" if isinstance(fault["input"], dict) else f" is {fault['input']!r:.80}"
        place = f"{source}: `{key}`{found}" if key else source
        raise InputError(f"{place}: {cause}. Correct it; docs/config.md lists the keys.") from error


def unknown_key(schema: Any, location: Sequence[Any]) -> str | None:
    """Say what is wrong with a key, given by its parts, if the schema lacks it."""
    for name in location:
        if get_origin(schema) is dict and get_args(schema)[0] is str and name == location[-1]:
            return None  # its keys are the user's
        known = list(getattr(schema, "model_fields", ()))
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            advice = f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."
            advice = advice if known else "docs/config.md lists the keys."
            return f"unknown key `{'.'.join(map(str, location))}`. {advice}"
        schema = schema.model_fields[name].annotation
    return None
