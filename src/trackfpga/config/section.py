"""What all sections of the config share."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_empty(cls, content: Any) -> Any:
        """A section whose keys are all commented out loads as null."""
        return {} if content is None else content


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


ONE_OR_MORE = BeforeValidator(_listed)
"""Lets a list of one be written without its brackets."""


def is_under(key: str, sections: Iterable[str]) -> bool:
    """Whether a dotted key is one of `sections`, or lies below one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)
