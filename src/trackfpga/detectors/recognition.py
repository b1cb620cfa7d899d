"""Which detector a file is of. A column that its own detector does not read changes nothing."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.table_reading import column_names
from trackfpga.detectors import Detector, known_detectors
from trackfpga.detectors.checks import requirer
from trackfpga.detectors.detector import Chunk
from trackfpga.detectors.paths import owner_of

log = logging.getLogger(__name__)


def recognised(path: Path, expected: Detector | None, truth: bool) -> tuple[Detector, Iterator[Chunk]]:
    """Return a file's detector and its events. Where a table has the columns of several, its values decide.

    The `expected` one wins if the table has its columns, unless the values are clearly another's.
    """

    def chunks(detector: Detector) -> Iterator[Chunk]:
        yield from (detector.read if truth else detector.read_without_truth)(path)

    first, *others = _candidates(path, expected)
    if expected and first.name in expected.also_reads and owner_of(path):
        return expected, ((ids, _adopted(hits, expected, path)) for ids, hits in chunks(first))
    if not others:
        return first, chunks(first)
    refusal = None
    try:
        own, alike = _begun(first, chunks(first))
        if alike:
            return first, own
    except InputError as error:
        if first is expected:  # In another unit, its hits could well pass for a detector with fewer columns.
            others = [other for other in others if len(other.columns) > len(first.columns)]
        refusal = error
    for other in others:
        with suppress(InputError):
            rival, alike = _begun(other, chunks(other))
            if alike:
                if refusal and not expected:
                    log.warning(f"{path} is read as {other.name} hits. It is not {first.name}'s: {refusal}")
                return other, rival
    if refusal:
        raise refusal
    return first, own


def _adopted(hits: pd.DataFrame, detector: Detector, path: Path) -> pd.DataFrame:
    own = hits.filter(["event_id", "hit_id", *detector.columns, "particle_id", *detector.optional])
    return detector.complete(own, requirer(own, lambda row, name: f"{path}, {name} of hit {row}"))


def _begun(detector: Detector, chunks: Iterator[Chunk]) -> tuple[Iterator[Chunk], bool]:
    """Read the first chunk, and tell whether it resembles the detector's hits."""
    head = list(islice(chunks, 1))
    return chain(head, chunks), all(detector.resembles(hits) for _, hits in head)


def _candidates(path: Path, expected: Detector | None) -> list[Detector]:
    """Return the detectors whose columns a table has, the likeliest first.

    One of whose columns it has even more comes before them, so that its reader names those that it lacks.
    """
    if owner := owner_of(path):
        return [owner]
    layouts = [(one, set(names)) for one in known_detectors().values() for names in one.layouts]
    present = column_names(path, set().union(*(names for _, names in layouts)))
    complete = [(one, names) for one, names in layouts if names <= present]
    complete.sort(key=lambda own: len(present & {*own[1], *own[0].optional, *own[0].extras}), reverse=True)
    likely = [one for one, _ in complete]
    if expected in likely:
        return list(dict.fromkeys([expected, *likely]))
    if expected and expected.layouts:
        known = {*chain(*expected.layouts), *expected.optional}
        return [next((one for one, names in complete if names - known), expected)]
    nearest, names = max(layouts, key=lambda own: (len(own[1] & present), own[1] <= present))
    return list(dict.fromkeys(likely if names <= present else [nearest, *likely]))
