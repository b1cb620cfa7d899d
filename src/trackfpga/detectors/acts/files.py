"""Which files are ACTS's, and which go together. TrackML names its files alike, so the content tells."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

from trackfpga.core.errors import InputError
from trackfpga.core.files import beside, has_ending
from trackfpga.core.table_reading import TABLE_ENDINGS, column_names
from trackfpga.detectors.acts import trees

Kind = Literal["measurements", "spacepoints", "hits"]
"""`hits` are ACTS's simulated hits: the true crossings."""

EVENT_FILE = re.compile(r"(event(\d{1,18})-)([\w-]+)\.", re.IGNORECASE)
MEASUREMENTS_FILE = re.compile(r"event\d+-measurements\.csv(\.gz)?", re.IGNORECASE)
MARKS: dict[Kind, tuple[set[str], ...]] = {
    "measurements": ({"measurement_id", "geometry_id", "local0"}, {"event_nr", "surface_id", "rec_loc0"}),
    "spacepoints": ({"measurement_id_1", "geometry_id_1", "x"}, {"measurement_id", "geometry_id", "var_r"}),
    "hits": ({"geometry_id", "tx", "ty", "tz"},),
}
"""The columns or branches that tell each kind. The kind that an event is best read from comes first."""
LOCAL_POSITIONS, GLOBAL_POSITIONS = {"local0", "rec_loc0"}, {"global_x", "rec_gx"}
PARTICLE_STEMS = ("particles_simulated", "particles_simulation", "particles_initial", "particles")
SIDE_FILE = re.compile(
    r"(event\d+-.*|detectors|layer-volumes|surface-grids|timing)\.[ct]sv(\.gz)?"
    r"|(particles|vertices|clusters|performance|track|seed|spacepoints|estimatedparams).*\.root",
    re.IGNORECASE,
)


def kind_of(path: Path) -> Kind | None:
    names = names_in(path)
    # A damaged file is known by its name, so that it is refused and not passed over.
    if MEASUREMENTS_FILE.fullmatch(path.name):
        return "measurements"
    if names is None:
        return next((kind for kind in MARKS if path.name.lower() == f"{kind}.root"), None)
    if not is_root(path) and names & {"event_id", "hit_id"}:  # a table of hits, with some columns of ACTS
        return None
    return next((kind for kind, marks in MARKS.items() if any(own <= names for own in marks)), None)


def is_root(path: Path) -> bool:
    return has_ending(path, ".root")


def names_in(path: Path) -> frozenset[str] | None:
    """Return a file's columns or branches, or None if it cannot be read."""
    if not (has_ending(path, ".root", *TABLE_ENDINGS) and path.is_file()):
        return frozenset()
    status = path.stat()
    return _names_in(path.resolve(), status.st_mtime_ns, status.st_size) if status.st_size else None


@lru_cache(1 << 14)
def _names_in(path: Path, *version: int) -> frozenset[str] | None:
    try:
        if is_root(path):
            return frozenset(trees.branch_names(path))
        return frozenset(column_names(path, {"geometry_id", "measurement_id", "x", "tx", "px"}))
    except InputError:
        return None


def event_number(path: Path) -> int | None:
    named = EVENT_FILE.match(path.name)
    return int(named[2]) if named and not is_root(path) else None


def of_same_events(path: Path, *stems: str) -> Path | None:
    """Return the first that exists of the files that ACTS writes with this one."""
    named = EVENT_FILE.match(path.name)
    if not (named or is_root(path)):
        return None
    prefix, endings = (named[1], TABLE_ENDINGS) if named and not is_root(path) else ("", (".root",))
    return next(filter(None, (beside(path, prefix, stem, endings) for stem in stems)), None)


def truth_files(path: Path) -> dict[str, Path]:
    """Return those that exist of the `map` to the simulated hits, those `hits`, and the `particles`."""
    found = {}
    if kind_of(path) != "hits" and not is_root(path):
        links = of_same_events(path, "measurement-simhit-map")
        hits = of_same_events(path, "hits", "simhits", "truth")
        if not (links and hits):
            return {}
        found = {"map": links, "hits": hits}
    if is_root(path) and path.stem.lower() not in MARKS:  # a renamed one may lie among those of other runs
        return found
    if particles := of_same_events(path, *PARTICLE_STEMS):
        found["particles"] = particles
    return found


def is_local(path: Path) -> bool:
    """Whether a file gives positions only within their modules, as older releases do."""
    names = names_in(path) or frozenset()
    return bool(names & LOCAL_POSITIONS) and not names & GLOBAL_POSITIONS


def surfaces_file(path: Path) -> Path | None:
    return beside(path, "", "detectors", TABLE_ENDINGS) if is_local(path) else None


def one_for_each_event(files: Sequence[Path]) -> list[Path]:
    """Leave out the other files of a run of ACTS. Where it wrote both formats, the CSV files serve."""
    ours = {path: kind for path in files if (kind := kind_of(path))}
    ranks = {
        path: (is_local(path) and not surfaces_file(path), list(MARKS).index(kind))
        for path, kind in ours.items()
    }
    best: dict[tuple[Path, object], tuple[bool, int]] = {}
    for path in sorted(ours, key=ranks.__getitem__):
        best.setdefault(_events_of(path), ranks[path])
    folders = {path.parent for path in ours}
    with_tables = {path.parent for path in ours if not is_root(path)}

    def wanted(path: Path) -> bool:
        if path not in ours:
            return not (path.parent in folders and SIDE_FILE.fullmatch(path.name))
        if _events_of(path)[1] is None and path.parent in with_tables:
            return False
        return ranks[path] == best[_events_of(path)]

    return list(filter(wanted, files))


def _events_of(path: Path) -> tuple[Path, object]:
    """Return what the files of the same events have in common."""
    if is_root(path):
        return path.parent, None if path.stem.lower() in MARKS else path.name
    number = event_number(path)
    return path.parent, path.name if number is None else number
