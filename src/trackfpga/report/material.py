"""What a report is made from, and its pieces."""

from collections.abc import Sequence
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

    def verdict(self, key: str, value: Any, side: str) -> str:
        """Compare a figure with the target of its name, if there is one."""
        return verdict_on([value], [getattr(self.config.targets, key, None)], side)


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
    figure: str
    reference: str
    ours: str
    target: str
    source: str


def row(figure: str, ours: str, source: str = "", *, baseline: str = "", target: str = "") -> Row:
    """Return the row of one quantity. `ours` is text from `quantities`, and `target` a `Results.verdict`."""
    return Row(figure, baseline, ours, target, source)


def listed(values: Sequence[float | None], spec: str) -> str:
    return ", ".join(format(value, spec) if known(value) else "n/a" for value in values)


def verdict_on(
    values: Sequence[Any], limits: Sequence[float | None], directions: str, spec: str = "g"
) -> str:
    """Say whether each value is on the right side of its limit."""
    checks = [check for check in zip(values, limits, directions, strict=False) if check[1] is not None]
    if not checks:
        return ""
    measured = all(known(value) for value, _, _ in checks)
    met = all(
        known(value) and (value >= limit if side == ">" else value <= limit) for value, limit, side in checks
    )
    wanted = ", ".join(f"{side}={limit:{spec}}" for _, limit, side in checks)
    return f"{'met' if met else 'MISSED' if measured else 'not measured'}: {wanted}"
