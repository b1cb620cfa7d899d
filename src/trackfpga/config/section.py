"""What all sections of the config share."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

_WATCHED: dict[int, tuple[str, Callable[[str], None]]] = {}
"""By the id of a section: its dotted key, and what to call with each key that is read there."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_empty(cls, content: Any) -> Any:
        """A section whose keys are all commented out loads as null."""
        return {} if content is None else content

    if not TYPE_CHECKING:  # it would let any attribute pass

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            if watched := _WATCHED.get(id(self)):
                place, on_read = watched
                if name == "__dict__":  # pydantic dumps, copies or compares the whole section
                    for field in value:
                        on_read(place + field)
                elif name in type(self).model_fields and not isinstance(value, Section):
                    on_read(place + name)
            return value


@cache
def descriptions(section: type[BaseModel]) -> dict[str, str]:
    """Return the docstring below each key. It is read on demand, as to parse the source slows every start."""
    found: dict[str, str] = {}
    for kind in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0]
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[key] = " ".join(text.split())
    return found


@contextmanager
def watching(section: Section, on_read: Callable[[str], None], place: str = "") -> Iterator[None]:
    """Call `on_read` with the dotted key of everything that is read of `section`."""
    with ExitStack() as stack:
        for name, inner in section:
            if isinstance(inner, Section):
                stack.enter_context(watching(inner, on_read, f"{place}{name}."))
        _WATCHED[id(section)] = place, on_read
        stack.callback(_WATCHED.pop, id(section), None)
        yield


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


ONE_OR_MORE = BeforeValidator(_listed)
"""Lets a list of one be written without its brackets."""


def is_under(key: str, sections: Iterable[str]) -> bool:
    """Whether a dotted key is one of `sections`, or lies below one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)
