"""`simulate`: files whose names we choose, and which therefore must never replace a user's own."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trackfpga.config import Config
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file, file_hash, has_ending, is_pipe, read_json, write_json
from trackfpga.detectors import Detector


def simulate_files(detector: Detector, config: Config, prefix: Path) -> list[Path]:
    """Write the files that start with `prefix`, and return them.

    One that exists is replaced only if it is as an earlier call left it, or if it holds the same events.
    """
    record = prefix.with_name(f".{prefix.name}.simulated")
    ours = _recorded(record)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=prefix.parent) as folder:
        made = detector.write_simulated(config, Path(folder, prefix.name))
        places = {file: prefix.parent / file.relative_to(folder) for file in map(Path, made)}
        taken = [
            place
            for file, place in places.items()
            if _holds_data(place) and file_hash(place) != ours.get(place.name) and not _equal(place, file)
        ]
        if taken and not _are_of_first_release(places):
            raise InputError(
                f"{taken[0]} would be overwritten, and `simulate` has no record of writing it. "
                "Choose another -o, or delete it."
            )
        for file, place in places.items():
            ours[place.name] = file_hash(file)
            with atomic_file(place) as partial:
                shutil.move(file, partial)
    write_json(record, {"sha256": ours})
    return list(places.values())


def _recorded(record: Path) -> dict[str, str]:
    with suppress(InputError, KeyError):
        return read_json(record)["sha256"]
    return {}


def _holds_data(path: Path) -> bool:
    return path.is_file() and not is_pipe(path) and path.stat().st_size > 0


def _equal(found: Path, made: Path) -> bool:
    if not has_ending(made, ".root"):
        return filecmp.cmp(found, made, shallow=False)
    with suppress(Exception):  # A file that is no ROOT file can raise anything.
        return all(one == other for one, other in zip(_content(found), _content(made), strict=True))
    return False


def _content(path: Path) -> Iterator[object]:
    """Yield all that a ROOT file holds but its dates, which make its bytes differ each time."""
    with _opened(path) as file:
        yield _layout(path)
        for branch in (branch for tree in file.values() for branch in tree.values()):
            yield from (branch.basket(number).data.tobytes() for number in range(branch.num_baskets))


def _are_of_first_release(places: Mapping[Path, Path]) -> bool:
    """It kept no record. Its ROOT files are as today's, but for branches that were added since."""
    with suppress(Exception):
        layouts = [(_layout(place), _layout(file)) for file, place in places.items()]
        return all(old <= new for old, new in layouts) and any(old < new for old, new in layouts)
    return False


def _layout(path: Path) -> set[object]:
    with _opened(path) as file:
        branches = {(name, branch) for name, tree in file.items() for branch in tree.typenames().items()}
        return {repr(file.file.compression), *branches}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import uproot  # slow to import

    with path.open("rb") as opened, uproot.open(opened, array_cache=None) as file:
        yield file
