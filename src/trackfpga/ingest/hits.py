"""The hit table of any input."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from trackfpga.detectors.pandaroot import NOISE
from trackfpga.errors import InputError
from trackfpga.ingest.panda_hits import IDS, OPTIONAL, REQUIRED, complete_hits
from trackfpga.ingest.paths import Inputs, has_ending, hit_files, input_files
from trackfpga.ingest.root_files import read_root
from trackfpga.ingest.tables import place_in_table, read_numbers
from trackfpga.progress import progress

EVENTS_PER_CHUNK = 2000


def read_hits(inputs: Inputs) -> pd.DataFrame:
    """Return the FTS hits in PandaRoot files, hit tables, or folders of them, by event_id and hit_id.

    The columns are event_id, hit_id, x, y, z (the tube's centre, cm), layer_id, chamber_id, skewed and
    iso (cm); with truth also particle_id (-1 for noise) and pz (GeV/c). An empty event has no rows.

    A file keeps its event ids if they all lie above those of the files before it. If not, they are all
    raised by the least amount that makes it so.

    Raises:
        InputError: A file cannot be used, only some files have truth, or there is no hit at all.
    """
    return pd.concat(iter_hits(inputs), ignore_index=True)


def iter_hits(inputs: Inputs) -> Iterator[pd.DataFrame]:
    """Yield the rows of `read_hits` in chunks of whole events. No chunk is empty."""
    return (hits for _, hits in _read_files(hit_files(inputs)) if len(hits))


def describe(path: str | Path) -> dict[str, Any]:
    """Read a hit file or a folder of them, and return its counts. Without truth, the last two are None."""
    files = hit_files(path)
    counts = pd.DataFrame(_count(events, hits) for events, hits in _read_files(files))
    totals = {name: int(total) for name, total in counts.sum().items()}
    kinds = {"pandaroot" if has_ending(file, ".root") else "table" for file in files}
    return {
        "kind": " and ".join(sorted(kinds)),
        "detector": "panda-fts",
        "files": [str(file) for file in input_files(files)],
        "events": totals["events"],
        "empty_events": totals["empty_events"],
        "hits": totals["hits"],
        "has_truth": "particles" in totals,
        "particles": totals.get("particles"),
        "noise_hits": totals.get("noise_hits"),
    }


def _count(events: int, hits: pd.DataFrame) -> dict[str, int]:
    counts = {"events": events, "empty_events": events - hits.event_id.nunique(), "hits": len(hits)}
    if "particle_id" not in hits:
        return counts
    noise = hits.particle_id == NOISE
    return counts | {
        "particles": hits[~noise].groupby(["event_id", "particle_id"]).ngroups,
        "noise_hits": noise.sum(),
    }


def _read_files(files: list[Path]) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each chunk's number of events, empty ones included, and its hits."""
    last_id, found_hits = None, False
    file_with_truth: dict[bool, Path] = {}
    with progress(None, "reading", unit="event") as bar:
        for path in files:
            shift = None
            chunks = read_root(path, EVENTS_PER_CHUNK) if has_ending(path, ".root") else _read_table(path)
            for event_ids, hits in chunks:
                file_with_truth["particle_id" in hits] = path
                if len(file_with_truth) > 1:
                    raise InputError(
                        f"{file_with_truth[True]} has truth, but {file_with_truth[False]} has none. "
                        "Add its truth, or read the two separately."
                    )
                if shift is None:
                    shift = 0 if last_id is None else max(0, last_id + 1 - event_ids[0])
                last_id = event_ids[-1] + shift
                found_hits |= len(hits) > 0
                yield len(event_ids), hits.assign(event_id=hits.event_id + shift)
                bar.update(len(event_ids))
    if not found_hits:
        named = files[0] if len(files) == 1 else f"{files[0]} or the other files"
        raise InputError(f"There are no hits in {named}. Give an input in which some event has FTS hits.")


def _read_table(path: Path) -> Iterator[tuple[Sequence[int], pd.DataFrame]]:
    """Read the table whole, since an event's rows can lie anywhere in it, and yield it like `read_root`."""
    raw = read_numbers(path, required=REQUIRED, optional=OPTIONAL, whole=IDS)
    hits = complete_hits(raw, lambda row, column: place_in_table(path, raw.index[row], column))
    hits = hits.sort_values(["event_id", "hit_id"])
    for _, chunk in hits.groupby(hits.groupby("event_id").ngroup() // EVENTS_PER_CHUNK):
        yield chunk.event_id.unique().tolist(), chunk.reset_index(drop=True)
