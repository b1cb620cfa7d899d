"""Which files an input names."""

import re
from collections.abc import Iterable
from pathlib import Path

from trackfpga.detectors.pandaroot import DIGI_ENDING, SIM_ENDING
from trackfpga.errors import InputError

Inputs = str | Path | Iterable[str | Path]

TABLE_ENDINGS = (".csv", ".csv.gz", ".tsv", ".parquet")


def input_files(inputs: Inputs) -> list[Path]:
    """Return every file that `read_hits` opens, in order. A `_sim.root` follows its `_digi.root`."""
    return [file for path in hit_files(inputs) for file in (path, truth_file(path)) if file]


def hit_files(inputs: Inputs) -> list[Path]:
    """Return the files that hold the hits, each once: in the order given, and a folder's by name."""
    given = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    if not given:
        raise InputError(f"No input was given. Name a {DIGI_ENDING} file, a hit table, or a folder of them.")
    files: dict[Path, Path] = {}
    for path in given:
        try:
            for file in _in_folder(path) if path.is_dir() else [path]:
                _check_file(file)
                files.setdefault(file.resolve(), file)
        except OSError as error:
            raise InputError(f"Cannot open {error.filename}: {error.strerror}. Check the path.") from error
    joined = {sim.resolve() for sim in map(truth_file, files.values()) if sim}
    return [file for resolved, file in files.items() if resolved not in joined]


def truth_file(path: Path) -> Path | None:
    """Return the `_sim.root` that lies beside a `_digi.root`, if there is one."""
    if not has_ending(path, DIGI_ENDING):
        return None
    prefix = path.name[: -len(DIGI_ENDING)]
    siblings = (path.with_name(prefix + word + path.suffix) for word in ("_sim", "_SIM", "_Sim"))
    return next((sibling for sibling in siblings if sibling.exists()), None)


def has_ending(path: Path, *endings: str) -> bool:
    return path.name.lower().endswith(endings)


def _in_folder(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    files = [path for path in visible if has_ending(path, DIGI_ENDING, *TABLE_ENDINGS)]
    if not files:
        raise InputError(
            f"{folder} holds no file that ends in {', '.join((DIGI_ENDING, *TABLE_ENDINGS))}. "
            f"Name the files themselves, or the folder that holds them; a {SIM_ENDING} alone has no hits."
        )
    # Padding the numbers puts run2 before run10.
    return sorted(files, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), path.name), path.name))


def _check_file(path: Path) -> None:
    with path.open("rb") as file:
        if not has_ending(path, ".root", *TABLE_ENDINGS):
            endings = ", ".join((".root", *TABLE_ENDINGS))
            raise InputError(f"{path} is not a known kind of hit file. Give one that ends in {endings}.")
        if not file.read(1):
            raise InputError(f"{path} is empty. Copy or write it again.")
