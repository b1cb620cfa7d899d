"""Which files an input names."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from trackfpga.core.errors import InputError
from trackfpga.core.files import beside, has_ending
from trackfpga.core.table_reading import TABLE_ENDINGS
from trackfpga.detectors import Detector, known_detectors

Inputs = str | Path | Iterable[str | Path]

KINDS = f"_digi.root, hits.root, measurements.root, .json, .json.gz, .npz, .pt, {', '.join(TABLE_ENDINGS)}"

log = logging.getLogger(__name__)


def input_files(inputs: Inputs) -> list[Path]:
    """Return every file that `read_hits` opens, in order. A file of truth follows its hits."""
    return list(dict.fromkeys(file for path in hit_files(inputs) for file in (path, *_companions(path))))


def hit_files(inputs: Inputs) -> list[Path]:
    """Return the files that hold the hits, each once: in the order given, and a folder's by name.

    Files of one event each, whose names number them, come in the order of those numbers.
    """
    if not (given := _paths(inputs)):
        raise InputError("No input was given. Name a file of hits, or a folder of them.")
    files: dict[Path, Path] = {}
    for path in given:
        try:
            for file in _in_folder(path) if path.is_dir() else [_whole_name(path)]:
                files.setdefault(file.resolve(), file)
        except OSError as error:
            raise InputError(f"Cannot open {error.filename}: {error.strerror}. Check the path.") from error
    found = list(files.values())
    for detector in known_detectors().values():
        found = detector.chosen(found)
    joined = {other.resolve() for file in found for other in _companions(file)}
    found = [file for file in found if file.resolve() not in joined]
    if any(event_number(file) is not None for file in found):  # a shell's pattern also gives cells and such
        found = [file for file in found if not _passed_over(file)]
    for file in found:
        _check_file(file)
    return sorted(found, key=lambda file: (event_number(file) is None, event_number(file) or 0))


def owner_of(path: Path) -> Detector | None:
    """Return the detector in whose own format a file is. A plain table has none.

    The one that was registered last has the first word, as it may claim part of what an earlier one does.
    """
    return next((detector for detector in reversed(known_detectors().values()) if detector.owns(path)), None)


def event_number(path: Path) -> int | None:
    return owner.event_number(path) if (owner := owner_of(path)) else None


def _paths(inputs: Inputs) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]


def _companions(path: Path) -> list[Path]:
    return [file for detector in _concerned(path) for file in detector.companions(path)]


def _passed_over(path: Path) -> bool:
    return any(detector.passes_over(path) for detector in _concerned(path))


def _concerned(path: Path) -> Iterable[Detector]:
    return [owner] if (owner := owner_of(path)) else known_detectors().values()


def _whole_name(path: Path) -> Path:
    """A TrackML event may be named by the start that its files share."""
    if not path.exists() and (hits := beside(path, path.name, "-hits", TABLE_ENDINGS)):
        return hits
    path.stat()
    return path


def _in_folder(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    files = [path for path in visible if _is_known(path) and not _passed_over(path)]
    if not files:
        raise InputError(
            f"{folder} holds no file that ends in {KINDS}. "
            "Name the files themselves, or the folder that holds them; a _sim.root alone has no hits."
        )
    # Padding the numbers puts run2 before run10.
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name), path.name))


def _is_known(path: Path) -> bool:
    return has_ending(path, *TABLE_ENDINGS) or owner_of(path) is not None


def _check_file(path: Path) -> None:
    if not _is_known(path):
        raise InputError(f"{path} is not a known kind of hit file. Give one that ends in {KINDS}.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty. Copy or write it again.")


def refuse_overwriting(inputs: Inputs, outputs: Sequence[Path], more: Iterable[Path] = ()) -> None:
    files = [*input_files(inputs), *more]
    for place, output in enumerate(outputs):
        if output.exists() and any(map(output.samefile, files)):
            raise InputError(
                f"{output} is an input too, and would be overwritten. Choose another name for it."
            )
        if output.resolve() in [earlier.resolve() for earlier in outputs[:place]]:
            raise InputError(f"{output} is named for two tables. Choose another name for one.")
        if output.parent.resolve() in [path.resolve() for path in _paths(inputs)]:
            log.warning(f"{output} lies in an input folder, where the next run takes it for hits. Move it.")
