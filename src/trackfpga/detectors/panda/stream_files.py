"""The files that hold a stream: tables, and PandaRoot's time-based files."""

from collections.abc import Collection, Iterator
from pathlib import Path

from trackfpga.core.errors import InputError
from trackfpga.core.files import has_ending
from trackfpga.core.table_reading import column_names, iter_numbers
from trackfpga.detectors.checks import table_requirer
from trackfpga.detectors.panda.hits import MORE_TRUTH
from trackfpga.detectors.panda.stream import IDS, MEASURED, TRUTH, Batch


def holds_stream(path: Path) -> bool:
    if has_ending(path, ".root"):
        from trackfpga.detectors.panda import root_files  # uproot is slow to import

        return root_files.is_time_based(path)
    names = column_names(path, (*MEASURED, "event_id", "x", "z"))
    if {*MEASURED, "event_id"} <= names and "x" not in names:
        raise InputError(
            f"{path} has the columns of a stream, and event_id. Drop that, or call it collision_id."
        )
    # With some of its columns and no x, a table is a stream whose other column is missing.
    incomplete = bool(names & {*MEASURED, "tot"}) and "x" not in names
    return "event_id" not in names and (set(MEASURED) <= names or incomplete)


def read_batches(path: Path, truth: bool, unused: Collection[str]) -> Iterator[Batch]:
    if has_ending(path, ".root"):
        from trackfpga.detectors.panda import root_files

        yield from root_files.read_time_based(path)
        return
    optional = [name for name in ("hit_id", "tot", *TRUTH * truth) if name not in unused]
    for rows in iter_numbers(
        path, required=MEASURED, optional=optional, integers=IDS, extras=MORE_TRUTH * truth, sparse=TRUTH
    ):
        yield Batch(str(path), rows, table_requirer(rows, path))
