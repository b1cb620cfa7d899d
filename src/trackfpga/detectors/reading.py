"""The hit table of any input."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.progress import progress
from trackfpga.detectors import Detector, find_detector, known_detectors
from trackfpga.detectors.numbering import Numbering
from trackfpga.detectors.paths import Inputs, event_number, hit_files, input_files, owner_of
from trackfpga.detectors.recognition import recognised


class _Chunk(NamedTuple):
    detector: Detector
    events: int
    """With the empty ones."""
    hits: pd.DataFrame


class _Source(NamedTuple):
    path: Path
    has_truth: bool
    columns: list[str]


def read_hits(
    inputs: Inputs, detector: str | None = None, *, truth: bool = True, unused: Collection[str] = ()
) -> pd.DataFrame:
    """Return the hits in files or folders, by event_id and hit_id. docs/data.md has the columns and units.

    An empty event has no rows. A file keeps its event ids, unless an earlier file has one of them. Then they
    are all raised above those of the earlier files, with a warning. A stream comes by time, with no
    event_id; docs/streams.md has its columns.

    Args:
        inputs: A path, or several.
        detector: The one that the hits must be of. By default, the files' names and columns tell.
        truth: With False there is no `particle_id`, and so files with and without truth can be mixed.
        unused: Optional columns of a stream, such as `tot`, that are to be neither read nor checked.

    Raises:
        InputError: A file cannot be used, the files differ in their columns, or there is no hit at all.

    Example:
        >>> read_hits("hits.csv").event_id.nunique()
        10
    """
    hits = pd.concat(iter_hits(inputs, detector, truth=truth, unused=unused), ignore_index=True)
    if "event_id" in hits and not hits.event_id.is_monotonic_increasing:
        return hits.sort_values("event_id", kind="stable", ignore_index=True)
    return hits


def iter_hits(
    inputs: Inputs, detector: str | None = None, *, truth: bool | None = True, unused: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `read_hits`, with the same arguments, in chunks of whole events. No chunk is empty.

    The files come one after the other. With `truth=None`, each has its truth if it has any.

    Example:
        >>> sum(map(len, iter_hits("hits.csv"))) == len(hits)
        True
    """
    files = hit_files(inputs)
    if streaming := stream_detector(files, detector):
        return _read_stream(files, streaming, bool(truth), unused)
    return (chunk.hits for chunk in _read_files(files, detector, truth) if len(chunk.hits))


def stream_detector(files: Sequence[Path], name: str | None = None) -> Detector | None:
    """Return the detector whose stream the files hold, or None if they hold events."""
    expected = find_detector(name) if name else None

    def of(path: Path) -> Detector | None:
        owner = owner_of(path)
        candidates = [owner] if owner else known_detectors().values()
        return next((detector for detector in candidates if detector.holds_stream(path)), None)

    first = of(files[0])
    if odd := next((path for path in files[1:] if of(path) is not first), None):
        stream, events = (files[0], odd) if first else (odd, files[0])
        raise InputError(f"{stream} holds a stream, and {events} framed events. Read the two separately.")
    if first and expected and first is not expected:
        raise InputError(
            f"{files[0]} holds a stream of {first.name}, but {expected.name} hits are needed. "
            "Use a model or config for that detector."
        )
    return first


def _read_stream(
    files: list[Path], detector: Detector, truth: bool, unused: Collection[str] = ()
) -> Iterator[pd.DataFrame]:
    found_hits = False
    with progress(None, "reading", unit="hit") as bar:
        for hits in detector.read_stream(files, truth, unused):
            found_hits = True
            yield hits
            bar.update(len(hits))
    if not found_hits:
        raise InputError(f"There are no hits in {files[0]}. Give a stream that has some.")


def _describe_stream(files: list[Path], detector: Detector) -> dict[str, Any]:
    chunks = pd.DataFrame(
        {"hits": len(hits), "first": hits.time.iloc[0], "last": hits.time.iloc[-1], "columns": list(hits)}
        for hits in _read_stream(files, detector, truth=True)
    )
    columns = chunks["columns"][0]
    return {
        "kind": "stream",
        "detector": detector.name,
        "files": [str(file) for file in files],
        "hits": int(chunks.hits.sum()),
        "first_time_ns": float(chunks["first"].min()),
        "last_time_ns": float(chunks["last"].max()),
        "has_tot": "tot" in columns,
        "has_truth": "particle_id" in columns,
    }


def describe(path: str | Path) -> dict[str, Any]:
    """Read a hit file or a folder of them, and return its counts. Without truth, the last two are None."""
    files = hit_files(path)
    if streaming := stream_detector(files):
        return _describe_stream(files, streaming)
    counts = pd.DataFrame(map(_count, _read_files(files, None, truth=True)))
    totals = {name: int(total) for name, total in counts.drop(columns="detector").sum().items()}
    return {
        "kind": " and ".join(sorted({(owner_of(file) or Detector).file_kind for file in files})),
        "detector": counts.detector[0],
        "files": [str(file) for file in input_files(files)],
        "events": totals["events"],
        "empty_events": totals["empty_events"],
        "hits": totals["hits"],
        "has_truth": "particles" in totals,
        "particles": totals.get("particles"),
        "noise_hits": totals.get("noise_hits"),
    }


def _count(chunk: _Chunk) -> dict[str, Any]:
    detector, events, hits = chunk
    counts = {"events": events, "empty_events": events - hits.event_id.nunique(), "hits": len(hits)}
    if detector.has_truth(hits):
        noise = int((detector.labelled(hits).particle_id < 0).sum())
        particles = detector.owners(hits).groupby(["event_id", "particle_id"]).ngroups
        counts |= {"particles": particles, "noise_hits": noise}
    return counts | {"detector": detector.name}


def _read_files(files: list[Path], name: str | None, truth: bool | None) -> Iterator[_Chunk]:
    numbering = Numbering()
    found_hits = False
    expected = find_detector(name) if name else None
    first: _Source | None = None
    with progress(None, "reading", unit="event") as bar:
        for place, path in enumerate(files):
            detector, chunks = recognised(path, expected, truth is not False)
            expected = expected or detector
            if detector is not expected:
                remedy = "Use a model or config for that detector" if name else "Read the two separately"
                other = "are needed" if name else f"are in {files[0]}"
                raise InputError(
                    f"{path} holds {detector.name} hits, but {expected.name} hits {other}. {remedy}."
                )
            number = event_number(path)
            if place and number is not None and number == event_number(files[place - 1]):
                raise InputError(
                    f"{files[place - 1]} and {path} name the same event. Rename or leave out one."
                )
            for event_ids, hits in numbering.apart(chunks, path, detector):
                refuse_crowded(hits, detector, path)
                if truth:
                    own = _Source(path, detector.has_truth(hits), list(hits))
                    first = first or own
                    _require_alike(first, own, detector)
                    hits = hits.reindex(columns=first.columns, fill_value=0)
                found_hits |= len(hits) > 0
                yield _Chunk(detector, len(event_ids), hits)
                bar.update(len(event_ids))
    if not found_hits:
        named = files[0] if len(files) == 1 else f"{files[0]} or the other files"
        raise InputError(f"There are no hits in {named}. Give an input in which some event has hits.")


def _require_alike(first: _Source, later: _Source, detector: Detector) -> None:
    for one, other in ((first, later), (later, first)):
        if one.has_truth and not other.has_truth:
            raise InputError(
                f"{one.path} has truth, but {other.path} has none. Add its truth, or read the two separately."
            )
    if odd := sorted((set(first.columns) ^ set(later.columns)) - set(detector.extras)):
        raise InputError(
            f"Only one of {first.path} and {later.path} gives {', '.join(odd)}. Read the two separately."
        )


def refuse_crowded(hits: pd.DataFrame, detector: Detector, path: Path | str) -> None:
    if len(hits) > detector.max_hits:
        events, counts = np.unique(hits.event_id, return_counts=True)
        if counts.max() > detector.max_hits:
            raise InputError(
                f"{path}: event {events[counts.argmax()]} has {counts.max():,} hits, and the limit for "
                f"{detector.name} is {detector.max_hits:,}. Check that event_id tells the events apart."
            )
