"""A folder of cached stages. A stage is written atomically, and other people's files are kept."""

import logging
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic_core import to_jsonable_python

from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.signals import signals_as_exits
from trackfpga.workflow.changes import differences, listed, resting_on
from trackfpga.workflow.keeping import keep_from, require_replaceable
from trackfpga.workflow.manifests import (
    MANIFEST,
    changed_outputs,
    files_below,
    input_hash,
    output_hash,
    read_manifest,
    read_manifests,
    value_hash,
)

RESUME = ".resume"
PACKAGES = (
    "trackfpga",
    "numpy",
    "pandas",
    "torch",
    "torch-geometric",
    "uproot",
    "hls4ml",
    "alkaid",
    "amaranth",
    "pyosys",
)

log = logging.getLogger(__name__)


def _versions() -> dict[str, str]:
    """alkaid is not installed everywhere."""
    found = {}
    for package in PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def dependencies(settings: Mapping[str, Any], inputs: Iterable[Path]) -> dict[str, Any]:
    """Return all that decides a stage's result, as its manifest holds it.

    That includes this release and its `source`, unless a `recipe` says when the stage's work changed.
    """
    hashes = [{"name": path.name, "sha256": input_hash(path)} for path in inputs]
    plain = to_jsonable_python(settings, inf_nan_mode="null")
    if "recipe" in plain:
        plain.pop("source", None)
        return {"settings": plain, "inputs": hashes}
    return {"settings": plain, "inputs": hashes, "trackfpga": version("trackfpga")}


class RunFolder:
    """The cached stages at `path`. Use it in a `with` block, which keeps other runs out.

    Example:
        >>> with RunFolder("run") as folder:
        ...     folder.stage("notes", lambda out: (out / "a.txt").touch(), settings={}).as_posix()
        'run/notes'
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._protected: set[Path] = set()
        self._announced: set[str] = set()

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self._lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another run is using {self.path}. Wait for it, or choose another --out."
            ) from error
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def tell(self, message: str) -> None:
        log.info(message)

    def protect(self, inputs: Iterable[Path]) -> None:
        """Let no stage replace these files."""
        self._protected.update(inputs)

    def _announce(self, name: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        """Say why a stage runs again, unless that follows from what was said of an earlier one."""
        later = resting_on(name, read_manifests(self.path))
        if news := differences(before, now, ignoring=self._announced):
            outdated = f" That outdates {', '.join(later)}." if later else ""
            message = f"The stage {name} runs again: {listed(news, separator='; ')}.{outdated}"
            log.warning(message) if "train" in (name, *later) else self.tell(message)
        self._announced.add(name)

    def stage(
        self,
        name: str,
        work: Callable[[Path], None],
        *,
        settings: Mapping[str, Any],
        inputs: Iterable[Path] = (),
    ) -> Path:
        """Return the stage's folder, after `work` has filled it unless it is up to date.

        `settings` and `inputs`, which are files or earlier stages' folders, are all that it may depend on.
        """
        folder, partial, replaced = (
            self.path / pattern.format(name) for pattern in ("{}", ".{}.partial", ".{}.replaced")
        )
        if replaced.exists() and not folder.exists():  # a run was killed between the two renames below
            replaced.rename(folder)
        depends_on = dependencies(settings, inputs)
        earlier = read_manifest(folder)
        if earlier and earlier["depends_on"] == depends_on:
            if not (changed := changed_outputs(folder, earlier["outputs"])):
                older = earlier.get("source") != settings.get("source")
                note = f" (made by other trackfpga source; delete {folder} to make it again)" if older else ""
                self.tell(f"{name}: up to date{note}")
                return folder
            log.warning(f"{folder / changed[0]} is missing or was changed, so the stage runs again.")
        require_replaceable(folder, earlier, self._protected)
        if earlier and earlier["depends_on"] != depends_on:
            self._announce(name, earlier["depends_on"], depends_on)

        self.tell(f"{name}: running")
        resume = partial / RESUME / value_hash(depends_on)
        shutil.rmtree(replaced, ignore_errors=True)
        _clear(partial, resume)
        resume.mkdir(parents=True, exist_ok=True)
        try:
            started = time.monotonic()
            with signals_as_exits():
                work(partial)
            shutil.rmtree(partial / RESUME)
            manifest = {
                "stage": name,
                "depends_on": depends_on,
                "source": settings.get("source"),
                "packages": _versions(),
                "seconds": round(time.monotonic() - started, 1),
                "outputs": {file: output_hash(partial / file) for file in files_below(partial)},
            }
            write_json(partial / MANIFEST, manifest)
            if folder.exists():
                keep_from(folder, partial, earlier)
                folder.rename(replaced)
            partial.rename(folder)
            shutil.rmtree(replaced, ignore_errors=True)
        finally:
            _clear(partial, resume)
        return folder


def resume_folder(out: Path) -> Path:
    """Return where a stage's work may keep files for its next try, should this one be interrupted."""
    return next((out / RESUME).iterdir())


def _clear(partial: Path, resume: Path) -> None:
    """Remove what a stage has written so far, but for the files in `resume`."""
    if not any(resume.glob("*")):
        shutil.rmtree(partial, ignore_errors=True)
        return
    for path in {*partial.iterdir(), *resume.parent.iterdir()} - {resume, resume.parent}:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def made_from(stage: Path, earlier: Path) -> bool:
    """Whether a stage's result comes from an earlier stage's folder as that is now."""
    manifest = read_manifest(stage)
    return bool(
        manifest
        and read_manifest(earlier)
        and dependencies({}, [earlier])["inputs"][0] in manifest["depends_on"]["inputs"]
    )


def is_complete(stage: Path) -> bool:
    manifest = read_manifest(stage)
    return manifest is not None and not changed_outputs(stage, manifest["outputs"])


def settings_of(stage: Path) -> dict[str, Any]:
    return manifest["depends_on"].get("settings", {}) if (manifest := read_manifest(stage)) else {}


def is_of_this_release(stage: Path) -> bool:
    """The settings of another release's stage cannot be compared with today's. The first noted no source."""
    manifest = read_manifest(stage) or {}
    return "source" in settings_of(stage) and manifest["depends_on"].get("trackfpga") == version("trackfpga")


def seconds_of(stage: Path) -> float:
    return read_json(stage / MANIFEST)["seconds"]
