"""`simulate`: files whose names we choose, and which therefore must never replace a user's own."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trackfpga.config import Config
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file, file_hash, has_ending, is_pipe
from trackfpga.detectors import Detector

ATTRIBUTE = "user.trackfpga.simulated"


def simulate_files(detector: Detector, config: Config, prefix: Path) -> list[Path]:
    """Write the files that start with `prefix`, and return them.

    One that exists is replaced only if it is as an earlier call left it, or if it holds the same events.
    """
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=prefix.parent) as folder:
        made = detector.write_simulated(config, Path(folder, prefix.name))
        places = {file: prefix.parent / file.relative_to(folder) for file in map(Path, made)}
        taken = [
            place
            for file, place in places.items()
            if _holds_data(place) and not (_is_marked(place) or _equal(place, file))
        ]
        if taken and not _are_of_first_release(places):
            raise InputError(
                f"{taken[0]} would be overwritten, and `simulate` has no record of writing it. "
                "Choose another -o, or delete it."
            )
        for file, place in places.items():
            with atomic_file(place) as partial:
                shutil.move(file, partial)
    for place in filter(_holds_data, places.values()):
        _mark(place)
    return list(places.values())


def _mark(path: Path) -> None:
    """Note a file's name and hash in an extended attribute, which adds no file to the user's folder."""
    try:
        os.setxattr(path, ATTRIBUTE, _signature(path))
    except (OSError, AttributeError):  # Some file systems have none, and Python has them only on Linux.
        _beside(path).write_bytes(_signature(path))


def _is_marked(path: Path) -> bool:
    with suppress(OSError, AttributeError):
        return os.getxattr(path, ATTRIBUTE) == _signature(path)
    return _beside(path).is_file() and _beside(path).read_bytes() == _signature(path)


def _signature(path: Path) -> bytes:
    return os.fsencode(f"{file_hash(path)} {path.name}")


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.simulated")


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
