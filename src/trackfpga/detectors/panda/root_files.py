"""Read FTS hits from a PandaRoot run's `digi` file, with the truth from its `sim` file."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.files import beside, has_ending
from trackfpga.core.table_reading import ROWS_PER_BATCH
from trackfpga.detectors.checks import requirer, typed_hits
from trackfpga.detectors.panda.hits import IDS, complete_hits
from trackfpga.detectors.panda.pandaroot import (
    DIGI_ENDING,
    DIGI_START,
    FIELDS,
    HITS,
    NOISE,
    PARTICLES,
    POINTS,
    SORTED_HITS,
    TIME_BASED_LIST,
    TIMED_FIELDS,
    TREES,
    charge_of,
)
from trackfpga.detectors.panda.stream import Batch

HIT_BRANCHES, POINT_BRANCHES, PARTICLE_BRANCHES = (
    {column: f"{branch}.{field}" for column, (field, _) in FIELDS[branch].items()}
    for branch in (HITS, POINTS, PARTICLES)
)
FIRST_ENTRIES = 100
MAX_POINT_DISTANCE = 12.0
"""From a point to the centre of its hit's tube in x and z, in cm. A skewed tube alone spans 5 each way."""


@dataclass(frozen=True)
class _Tree:
    path: Path
    tree: Any
    branches: dict[str, str]
    """The branch that holds each column."""

    def read(
        self, entries: range, required: list[str], optional: list[str]
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the rows of these entries, and how many each entry has."""
        import awkward as ak

        for column in required:
            if self.branches[column] not in self.tree:
                raise InputError(
                    f"{self.path} has no branch {self.branches[column]}. "
                    "Write the file with all fields, and with its branches split (split level 99)."
                )
        with _reading(self.path):
            lists = {
                column: self.tree[self.branches[column]].array(
                    entry_start=entries.start, entry_stop=entries.stop
                )
                for column in required + optional
                if self.branches[column] in self.tree
            }
            rows = pd.DataFrame({column: ak.flatten(values).to_numpy() for column, values in lists.items()})
            return rows, ak.num(lists[required[0]]).to_numpy()


def is_digi(path: Path) -> bool:
    return has_ending(path, DIGI_ENDING) or path.name.lower().startswith(DIGI_START)


def truth_file(path: Path) -> Path | None:
    """Return the `sim` file that lies beside a `digi` file, if there is one."""
    if has_ending(path, DIGI_ENDING) and (
        found := beside(path, path.name[: -len(DIGI_ENDING)], "_sim", [".root"])
    ):
        return found
    if not (path.name.lower().startswith(DIGI_START) and has_ending(path, ".root")):
        return None
    suffix = path.name[len(DIGI_START) :]
    return next(
        filter(Path.exists, (path.with_name(f"{sim}_{suffix}") for sim in ("sim", "Sim", "SIM"))), None
    )


def read_root(path: Path, events_per_chunk: int) -> Iterator[tuple[range, pd.DataFrame]]:
    """Yield ranges of entries with their hits. event_id is the entry, and hit_id the index in it."""
    with ExitStack() as open_files:
        digi = _Tree(path, _open_tree(path, [HITS], open_files)[0], HIT_BRANCHES)
        sim = None
        if sim_path := truth_file(path):
            sim = _Tree(
                sim_path, _open_tree(sim_path, [POINTS], open_files)[0], POINT_BRANCHES | PARTICLE_BRANCHES
            )
            if sim.tree.num_entries != digi.tree.num_entries:
                raise _different_runs(
                    digi, sim, f"they have {digi.tree.num_entries} and {sim.tree.num_entries} entries"
                )
        all_entries = range(digi.tree.num_entries)
        for start in all_entries[::events_per_chunk]:
            entries = all_entries[start : start + events_per_chunk]
            yield entries, _read_entries(digi, sim, entries)


def _read_entries(digi: _Tree, sim: _Tree | None, entries: range) -> pd.DataFrame:
    raw, counts = digi.read(
        entries, ["x", "z", "layer_id", "iso", *(["point"] if sim else [])], ["y", "tube_id"]
    )
    raw["event_id"] = np.repeat(entries, counts)
    if sim:
        raw = _join_truth(raw, digi, sim, entries)

    def place(row: int, column: str) -> str:
        source = digi if sim is None or column in digi.branches else sim
        return _place(source, raw.event_id.to_numpy(), row, column)

    require = requirer(raw, place)
    return complete_hits(typed_hits(raw, IDS, require), require)


def _join_truth(raw: pd.DataFrame, digi: _Tree, sim: _Tree, entries: range) -> pd.DataFrame:
    points, counts = sim.read(entries, ["particle_id", "pz"], ["px", "py", "true_x", "true_z"])
    hits = raw[raw.point != NOISE]
    entry = hits.event_id.to_numpy() - entries.start

    def require(good: pd.Series, complaint: str) -> None:
        if not good.all():
            raise _different_runs(digi, sim, f"in entry {hits.event_id[good.idxmin()]}, {complaint}")

    require(
        (hits.point >= 0) & (hits.point < counts[entry]), f"{HIT_BRANCHES['point']} names a missing point"
    )
    points = points.take((np.cumsum(counts) - counts)[entry] + hits.point).set_index(hits.index)
    if {"true_x", "true_z"} <= set(points):
        far = np.hypot(points.true_x - hits.x, points.true_z - hits.z) > MAX_POINT_DISTANCE
        require(~far, "a hit lies far from its point")
    if PARTICLE_BRANCHES["pdg"] in sim.tree:
        particles, counts = sim.read(entries, ["pdg"], [])
        listed = (points.particle_id >= 0) & (points.particle_id < counts[entry])
        row = np.where(listed, (np.cumsum(counts) - counts)[entry] + points.particle_id, -1)
        points["pdg"] = np.append(particles.pdg, 0)[row]
        points["charge"] = charge_of(points.pdg.to_numpy())
    truth = points.drop(columns=["true_x", "true_z"], errors="ignore").reindex(raw.index, fill_value=0)
    truth["particle_id"] = points.particle_id.reindex(raw.index, fill_value=NOISE)
    return raw.drop(columns="point").join(truth)


def is_time_based(path: Path) -> bool:
    """Whether the entries are slices of time, and not events."""
    import uproot  # slow to import

    with _reading(path), path.open("rb") as stream:
        file = uproot.open(stream)
        buffered = map(str, file[TIME_BASED_LIST]) if TIME_BASED_LIST in file else []
        return any(name.upper().startswith("FTS") for name in buffered)


def read_time_based(path: Path) -> Iterator[Batch]:
    """Yield the tubes and times of a time-based file. It gives no truth."""
    with ExitStack() as open_files:
        tree, branch = _open_tree(path, (*SORTED_HITS, HITS), open_files)
        digi = _Tree(path, tree, {column: f"{branch}.{field}" for column, field in TIMED_FIELDS.items()})
        entries = range(min(FIRST_ENTRIES, tree.num_entries))
        while entries:
            rows, counts = digi.read(entries, list(TIMED_FIELDS), [])
            yield Batch(str(path), rows, requirer(rows, partial(_place, digi, np.repeat(entries, counts))))
            # The last entries tell how many make a batch.
            size = int(np.clip(len(entries) * ROWS_PER_BATCH / (len(rows) + 1), 1, 100 * len(entries)))
            entries = range(entries.stop, min(entries.stop + size, tree.num_entries))


def _place(source: _Tree, entry: np.ndarray, row: int, column: str) -> str:
    return f"{source.path}, entry {entry[row]}, branch {source.branches[column]}"


def _open_tree(path: Path, branches: Sequence[str], open_files: ExitStack) -> tuple[Any, str]:
    """Return the tree, and the first of `branches` that it has."""
    import uproot

    with _reading(path):
        # Given a name, uproot would take a colon in it for the start of an object's path.
        file = uproot.open(open_files.enter_context(path.open("rb")), array_cache=None)
        tree = next((file[name] for name in TREES if name in file), None)
        held = set() if tree is None else {name.split(".")[0] for name in tree.keys(full_paths=False)}
    if tree is None:
        raise InputError(
            f"{path} has no tree {' or '.join(TREES)}. Give a {DIGI_ENDING} file from PandaRoot."
        )
    if found := [branch for branch in branches if branch in held]:
        return tree, found[0]
    if POINTS in held:
        raise InputError(
            f"{path} holds the truth ({POINTS}) but no hits ({HITS}). "
            f"Give the run's {DIGI_ENDING} file, and the truth beside it is joined."
        )
    raise InputError(
        f"{path} has no branch {branches[-1]}. Give files from a PandaRoot run that includes the FTS."
    )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # A damaged file fails in uproot or any of its codecs, with no common type.
        reason = str(error).strip().partition("\n")[0][:80] or type(error).__name__
        raise InputError(
            f"{path} is cut short, damaged or no ROOT file ({reason}). Copy it again."
        ) from error


def _different_runs(digi: _Tree, sim: _Tree, evidence: str) -> InputError:
    return InputError(
        f"{digi.path} and {sim.path.name} are of different runs: {evidence}. "
        f"Put the matching file in place of {sim.path.name}, or move it away to read the hits without truth."
    )
