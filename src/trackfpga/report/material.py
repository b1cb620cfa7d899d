"""What a report is made from, and its pieces."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from trackfpga.config import Config
from trackfpga.nn.model import Model
from trackfpga.report.quantities import known


@dataclass(frozen=True)
class Results:
    """The stages' JSON files, as read."""

    config: Config
    graphs: dict[str, Any]
    metrics: dict[str, Any]
    verified: dict[str, Any] = field(default_factory=dict)
    synth: dict[str, Any] | None = None
    synth_seconds: float | None = None

    def verdict(self, key: str, value: Any, side: str, spec: str = "g") -> str:
        """Compare a figure with the target of its name, if there is one."""
        return verdict_on(value, getattr(self.config.targets, key, None), side, spec)


@dataclass(frozen=True)
class Material:
    """What the figures are drawn from."""

    results: Results
    model: Model
    hits: pd.DataFrame
    histories: dict[str, list[dict[str, Any]]]
    scan: dict[str, Any] | None = None
    trials: list[dict[str, Any]] | None = None

    @property
    def backend(self) -> str:
        return "fixed" if all(segment.integers for segment in self.model.segments.values()) else "torch"

    @property
    def displayed_events(self) -> list[tuple[int, pd.DataFrame]]:
        events = self.results.config.report.events or self.hits.event_id.unique()[:2]
        return [(event, self.hits[self.hits.event_id == event]) for event in dict.fromkeys(events)]


class Plot(NamedTuple):
    section: str
    name: str
    title: str
    caption: str
    figure: Figure


class Row(NamedTuple):
    """One quantity of the summary."""

    figure: str
    ours: str
    """Text from `quantities`."""
    source: str = ""
    baseline: str = ""
    target: str = ""
    """A `verdict_on` the user's own target."""


def row(figure: str, ours: str, source: str = "", *, baseline: str = "", target: str = "") -> Row:
    return Row(figure, ours, source, baseline, target)


def verdict_on(value: float | None, limit: float | None, side: str, spec: str = "g") -> str:
    """Say whether the value is on the right `side`, < or >, of its limit, if it has one."""
    if limit is None:
        return ""
    wanted = f"{side}={limit:{spec}}"
    if value is None or not known(value):
        return f"not measured: {wanted}"
    return f"{'met' if (value >= limit if side == '>' else value <= limit) else 'MISSED'}: {wanted}"
