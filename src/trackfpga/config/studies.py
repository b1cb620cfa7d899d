"""The config keys of `tune` and `scan`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trackfpga.config.section import ONE_OR_MORE, Section


class Range(Section):
    """The values that `tune` may try for one key: numbers from `low` to `high`, or `choices`."""

    low: float | None = None
    high: float | None = None
    log: bool = False
    choices: tuple[Any, ...] = ()

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        bounds = [bound for bound in (self.low, self.high) if bound is not None]
        if len(bounds) != (0 if self.choices else 2) or bounds != sorted(bounds):
            raise ValueError("give either `choices`, or `low` and `high` in that order")
        if self.log and not (bounds and bounds[0] > 0):
            raise ValueError("`log` needs a `low` above 0")
        return self


def _dotted(keys: Any) -> Any:
    """Flatten sections, so that `{network: {width: ...}}` means `network.width`, as `--set` writes it."""
    if not isinstance(keys, Mapping):
        return keys
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        if isinstance(value, Mapping) and not value.keys() & Range.model_fields.keys():
            flat |= {f"{key}.{inner}": values for inner, values in _dotted(value).items()}
        else:
            flat[key] = value
    return flat


class Tune(Section):
    """A search for the best settings, evaluated on the validation events."""

    keys: Annotated[dict[str, Range], BeforeValidator(_dotted)] = Field(
        {
            "training.learning_rate": Range(low=0.001, high=0.05, log=True),
            "training.decay": Range(low=0.7, high=1),
            "network.width": Range(low=3, high=16),
        },
        min_length=1,
    )
    """Any config keys, each with `{low, high, log}` or with `{choices}`."""
    trials: int = Field(20, ge=1)
    """Trials in all. Raise it to carry a finished study on."""
    workers: int = Field(1, ge=1, le=256)
    """Processes that run trials at once."""
    prune: bool = True
    """Stop a trial whose loss is worse than the median of earlier trials that are no wider."""


class Scan(Section):
    """Figures of quality, speed and area at each point of a grid."""

    keys: Annotated[
        dict[str, Annotated[tuple[Any, ...], ONE_OR_MORE, Field(min_length=1)]], BeforeValidator(_dotted)
    ] = Field({})
    """Any config keys, each with its values. Every combination is a point. Plots run along the first."""
    together: bool = False
    """Step through the lists together, in place of combining them."""
    tool: Literal["model", "yosys", "vivado", "vivado-hls", "vitis-hls"] = "model"
    """What gives the cycles and the area. `model` is the cost model, which runs no tool."""

    @model_validator(mode="after")
    def _lists_pair_up(self) -> Self:
        if self.together and len(set(map(len, self.keys.values()))) > 1:
            raise ValueError("with `together`, all lists under `keys` must have one length")
        return self
