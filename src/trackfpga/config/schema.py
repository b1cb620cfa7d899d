"""Every config key, with its unit and default. Unknown keys are errors."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _listed(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


Paths = Annotated[tuple[Path, ...], BeforeValidator(_listed)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Data(Section):
    """Where the hits come from. Relative paths start at the working directory."""

    train: Paths = ()
    """Files or folders of hits with truth. With none, `simulation` makes the events."""
    evaluate: Paths = ()
    """Files or folders of hits with truth to evaluate on. With none, the test share of the events serves."""


class Simulation(Section):
    """The fast simulator's particle gun and detector faults."""

    events: int = Field(1000, ge=1)
    """Number of events."""
    particles: int = Field(6, ge=0, le=1000)
    """Muons an event, half of each charge."""
    momentum: tuple[float, float] = (1.0, 10.0)
    """Range of their momenta, GeV/c."""
    polar_angle: tuple[float, float] = (0.5, 10.0)
    """Range of their polar angles, degrees."""
    secondaries: bool = True
    """Whether particles knock electrons out of the material."""
    noise: float = Field(0.0, ge=0, le=100)
    """Noise hits for each hit of a particle."""
    inefficiency: float = Field(0.0, ge=0, lt=1)
    """Share of the particles' hits that is lost."""

    @model_validator(mode="after")
    def _ranges_ascend(self) -> Self:
        if not 0 < self.momentum[0] <= self.momentum[1]:
            raise ValueError("momentum must be [low, high], both above 0")
        if not 0 <= self.polar_angle[0] <= self.polar_angle[1] < 90:
            raise ValueError("polar_angle must be [low, high], from 0 to below 90")
        return self
