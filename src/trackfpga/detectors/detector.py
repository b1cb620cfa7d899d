"""All that the stages need to know of a detector."""

import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.errors import InputError
from trackfpga.core.fitting import fit_helices, fit_lines
from trackfpga.core.graphs import Graphs
from trackfpga.core.table_reading import column_names, read_numbers
from trackfpga.core.table_writing import write_table
from trackfpga.detectors.checks import (
    Require,
    frame_requirer,
    in_order,
    numbers_of,
    table_requirer,
    typed_hits,
)

EVENTS_PER_CHUNK = 2000
Chunk = tuple[Sequence[int], pd.DataFrame]
"""Event ids, with those of empty events, and their hits."""


class GraphBuilder:
    """What joins hits into graphs: the detector for the `methods` that it lists, and else the method."""

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        """Return the graphs of each segment, which gets a network of its own. With just one, it is 0."""
        raise NotImplementedError

    def segments(self, design: Design) -> list[int]:
        return [0]

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        """Return the share of the true edges that the graphs hold."""
        return math.nan

    def feature_names(self, design: Design) -> tuple[Sequence[str], Sequence[str]] | None:
        """Name the node and the edge features, for the firmware's README."""
        return None


class Detector(GraphBuilder):
    """Subclass it with a `name`, `columns` and `graphs`, and pass an instance to `register_detector`.

    The rest is optional. docs/own-detector.md has a whole one.

    Example:
        >>> model.detector.name, model.detector.has_truth(hits)
        ('panda-fts', True)
    """

    name: str
    columns: tuple[str, ...]
    """What a hit table must have besides `event_id`. It may always have `hit_id` and `particle_id`."""
    optional: tuple[str, ...] = ()
    integers: tuple[str, ...] = ()
    """The columns that hold integers."""
    whole: tuple[str, ...] = ()
    """An older name for `integers`."""
    text: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    """Optional columns that are 0 where a cell is no number, or where one of several files lacks them."""
    methods: tuple[str, ...] = ("edges",)
    """Those for which `graphs` can build."""
    noise = -1
    """The `particle_id` of a hit that no particle left."""
    max_hits = 500_000
    """In an event."""
    truth_remedy = "Add the column particle_id."
    simulator_keys: tuple[str, ...] = ("simulation.events", "options")
    """The config keys that `simulate` reads."""
    toy_simulator = False
    """Whether `simulate` is too simple to train a model for real events."""
    file_kind = "table"
    """What `info` calls the files that it `owns`."""
    also_reads: tuple[str, ...] = ()
    """Other detectors whose own files may hold its hits."""
    field = 0.0
    """The magnetic field along z, T. With one, `fit` gives helices, and with none, lines."""
    length_unit = "mm"
    """That of `positions`: `um`, `mm`, `cm` or `m`. Only momenta depend on it."""
    refuses_other_units = False
    """Whether `complete` knows where hits must lie, so that their size need not be compared with training."""
    has_fit = True
    """Whether `fit` suits its tracks."""
    few_tracks_remedy = "Check the hits' units, axes and ids, or train a model on such events."
    """What a warning advises when the tracks are far fewer or worse than the model knows."""
    stream_remedy = few_tracks_remedy

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        """Check a table's hits against the geometry, with `require(good_rows, column, complaint)`."""
        return hits

    def checked(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Check a DataFrame as a file is checked, and add the columns that it lacks. No row moves."""
        given, completed = self._typed_and_completed(hits)
        return completed.assign(**given)  # It may have been read already, and so be in the right units.

    def _typed_and_completed(self, hits: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        layout = min(self.layouts, key=lambda names: len(set(names) - set(hits)))
        ids = ("event_id", "hit_id", "particle_id", *self.integers, *self.whole)
        required = [name for name in layout if name not in self.text]
        # A join with the truth leaves gaps for noise.
        filled = hits.loc[:, hits.columns.isin(set(self.optional) - set(self.text))].dropna(axis="columns")
        raw = numbers_of(hits, required, ["hit_id", "particle_id", *filled], self.extras)
        require = frame_requirer(hits)
        known = typed_hits(raw, ids, require)
        given = hits.reset_index(drop=True).assign(**known)
        return given, self.complete(given, require)

    def measured(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Return the numbers that the detector gave for each hit, with no truth and no ids."""
        return hits.filter(self.columns).select_dtypes("number")

    def conditions_record(self, design: Design, hits: pd.DataFrame | None = None) -> dict[str, Any]:
        """Return what a result says of the conditions behind it, or refuse them. Most detectors have none."""
        return {}

    def log_fit_caveats(self, design: Design, fits: pd.DataFrame | None = None) -> None:
        """Warn of what makes fitted tracks wrong, though their residuals are small."""

    def resembles(self, hits: pd.DataFrame) -> bool:
        """Whether hits that passed its checks are likely its own, where they suit another detector too."""
        return True

    def simulate(self, config: Config) -> pd.DataFrame | None:
        """Return `config.simulation.events` events with truth from `config.seed`, if there is a simulator."""
        return None

    def must_learn(self, design: Design) -> bool:
        """Whether `design` lacks what `learn` gives."""
        return False

    def learn(self, hits: pd.DataFrame, design: Design) -> dict[str, Any]:
        """Return dotted keys of the design, with values from the training events. The model keeps them."""
        raise NotImplementedError

    def views(self, hits: pd.DataFrame) -> list[dict[str, np.ndarray]]:
        """Return the event displays: for each, the labels and values of its two axes."""
        return []

    def positions(self, hits: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return the hits' `z`, and their `x`, `y` or both.

        Each is the column of that name, or else the axis of a view. Failing both, the first of `integers`,
        such as a plane's number, stands for z.
        """
        if {"x", "y", "z"} <= set(hits):
            return {name: hits[name].to_numpy(np.float64) for name in "xyz"}
        numbered = [name for name in (*self.integers, *self.whole) if name in hits]
        layers = {"z": hits[numbered[0]]} if numbered else {}
        axes = {label.partition(" ")[0]: own for view in self.views(hits) for label, own in view.items()}
        known = layers | axes | dict(hits.items())
        return {name: np.asarray(known[name], np.float64) for name in "xyz" if name in known}

    def fit(self, hits: pd.DataFrame, design: Design) -> pd.DataFrame:
        """Return the table of `--parameters`: a row for each track of `hits`, which have a `track_id`."""
        return self.fit_in_field(hits, self.field)

    def fit_in_field(self, hits: pd.DataFrame, field: float) -> pd.DataFrame:
        known = self.positions(hits)
        missing = [name for name in "xyz" if name not in known]
        if missing not in ([[]] if field else [[], ["x"], ["y"]]):
            raise InputError(
                f"The hits of {self.name} have no {' or '.join(missing)} to fit a "
                f"{'helix' if field else 'line'} to. Give the detector a method `positions`."
            )
        points = np.column_stack([known.get(name, np.zeros(len(hits))) for name in "xyz"])
        if field:
            return fit_helices(hits, points, field, self.length_unit)
        lines = fit_lines(hits, points, along_z=bool(missing) or "z" not in hits)
        return lines.drop(columns=[prefix + name for name in missing for prefix in ("", "t", "u")])

    def has_truth(self, hits: pd.DataFrame) -> bool:
        return "particle_id" in hits

    def labelled(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Return the hits with -1 for noise."""
        if self.noise == -1 or "particle_id" not in hits:
            return hits
        return hits.assign(particle_id=hits.particle_id.mask(hits.particle_id == self.noise, -1))

    def owners(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Return a row with `event_id` and `particle_id` for each particle of each hit."""
        return self.labelled(hits).query("particle_id >= 0")

    @property
    def layouts(self) -> list[tuple[str, ...]]:
        """Each set of columns by which a table is known as this detector's."""
        return [("event_id", *self.columns)]

    def owns(self, path: Path) -> bool:
        """Whether a file is in the detector's own format, by its name."""
        return False

    def passes_over(self, path: Path) -> bool:
        """Whether a file that lies among its own holds no hits, by its name."""
        return False

    def chosen(self, paths: Sequence[Path]) -> list[Path]:
        """Leave out those of some files that repeat the events of its own among them, or go with those."""
        return list(paths)

    def companions(self, path: Path) -> list[Path]:
        """Return the files that are read with this one."""
        return []

    def event_number(self, path: Path) -> int | None:
        """Return the event_id of a file that holds one event, where its name has it."""
        return None

    def read(self, path: Path) -> Iterator[Chunk]:
        """Yield a file's events in order. A table is read whole, as an event's rows can lie anywhere."""
        yield from in_chunks(self.read_table(path), self.event_number(path))

    def holds_stream(self, path: Path) -> bool:
        """Whether a file has its hits in time, with no events."""
        return False

    def is_stream(self, hits: pd.DataFrame) -> bool:
        return False

    def read_stream(
        self, files: Sequence[Path], truth: bool, unused: Collection[str]
    ) -> Iterator[pd.DataFrame]:
        """Yield the hits of files that hold one stream, by time and in chunks of bounded size."""
        raise NotImplementedError

    def checked_stream(self, hits: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Like `read_stream`, for a table in memory."""
        raise NotImplementedError

    def as_sample(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Return hits with truth as a run keeps them. A stream gets events, to split it by."""
        return hits

    def read_without_truth(self, path: Path) -> Iterator[Chunk]:
        return ((ids, hits.drop(columns="particle_id", errors="ignore")) for ids, hits in self.read(path))

    def read_table(self, path: Path) -> pd.DataFrame:
        present = column_names(path, {name for layout in self.layouts for name in layout})
        layout = min(self.layouts, key=lambda names: len(set(names) - present))
        number = self.event_number(path)
        ids = ("event_id", "hit_id", "particle_id", *self.integers, *self.whole)
        raw = read_numbers(
            path,
            required=layout if number is None else layout[1:],
            optional=("event_id", "hit_id", "particle_id", *self.optional),
            integers=ids,
            text=self.text,
            extras=self.extras,
        )
        if number is not None:
            if "event_id" in raw and raw.event_id.nunique() > 1:
                raise InputError(f"{path} is named as one event, but its event_id has several. Rename it.")
            raw = raw.assign(event_id=number)
        require = table_requirer(raw, path)
        hits = self.complete(typed_hits(raw, ids, require), require)
        return hits[["event_id", "hit_id", *hits.columns.drop(["event_id", "hit_id"])]]

    def simulated(self, config: Config) -> pd.DataFrame:
        if (hits := self.simulate(config)) is None:
            raise InputError(f"The detector {self.name} has no simulator. Name files under `data.train`.")
        return hits

    def write_simulated(self, config: Config, prefix: Path) -> Sequence[Path]:
        """Simulate into files whose names start with `prefix`, and return them."""
        path = prefix.with_name(f"{prefix.name}.csv")
        write_table(self.simulated(config), path)
        return [path]


def in_chunks(hits: pd.DataFrame, event_number: int | None) -> Iterator[Chunk]:
    """A file whose name has an `event_number` holds that event, even if it has no hit."""
    hits = hits if in_order(hits) else hits.sort_values(["event_id", "hit_id"])
    if hits.empty and event_number is not None:
        yield [event_number], hits
    events = hits.event_id.to_numpy()
    starts = np.unique([0, *(np.flatnonzero(events[1:] != events[:-1]) + 1), len(hits)])
    for first in range(0, len(starts) - 1, EVENTS_PER_CHUNK):
        own = starts[first : first + EVENTS_PER_CHUNK + 1]
        yield events[own[:-1]].tolist(), hits.iloc[own[0] : own[-1]].reset_index(drop=True)


def side_and_end_views(hits: pd.DataFrame, unit: str) -> list[dict[str, np.ndarray]]:
    x, y, z = hits[["x", "y", "z"]].to_numpy().T
    return [{f"z{unit}": z, f"r{unit}": np.hypot(x, y)}, {f"x{unit}": x, f"y{unit}": y}]
