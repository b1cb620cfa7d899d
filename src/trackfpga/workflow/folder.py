"""A folder of cached stages. A stage is written atomically, and other people's files are kept."""

import hashlib
import json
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

from trackfpga.core.errors import InputError, NewerFormatError
from trackfpga.core.files import file_hash, read_json, write_json

MANIFEST = "manifest.json"
RESUME = ".resume"
RELOCATED = "hls4ml_config.yml"
"""It names its own folder, and is written again wherever that lies. So its content is no result."""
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


def value_hash(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def dependencies(settings: Mapping[str, Any], inputs: Iterable[Path]) -> dict[str, Any]:
    """Return all that decides a stage's result, as its manifest holds it.

    That includes this release and its `source`, unless a `recipe` says when the stage's work changed.
    """
    hashes = [{"name": path.name, "sha256": _input_hash(path)} for path in inputs]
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
        earlier = _read_manifest(folder)
        if earlier and earlier["depends_on"] == depends_on:
            if (changed := _first_changed(folder, earlier)) is None:
                older = earlier.get("source") != settings.get("source")
                note = f" (made by other trackfpga source; delete {folder} to make it again)" if older else ""
                self.tell(f"{name}: up to date{note}")
                return folder
            log.warning(f"{folder / changed} is missing or was changed, so the stage runs again.")

        self.tell(f"{name}: running")
        resume = partial / RESUME / value_hash(depends_on)
        shutil.rmtree(replaced, ignore_errors=True)
        _clear(partial, resume)
        resume.mkdir(parents=True, exist_ok=True)
        try:
            started = time.monotonic()
            work(partial)
            shutil.rmtree(partial / RESUME)
            manifest = {
                "stage": name,
                "depends_on": depends_on,
                "source": settings.get("source"),
                "packages": _versions(),
                "seconds": round(time.monotonic() - started, 1),
                "outputs": {file: _output_hash(partial / file) for file in _files(partial)},
            }
            write_json(partial / MANIFEST, manifest)
            if folder.exists():
                _keep_foreign_files(folder, partial, earlier)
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
    manifest = _read_manifest(stage)
    return bool(
        manifest
        and _read_manifest(earlier)
        and dependencies({}, [earlier])["inputs"][0] in manifest["depends_on"]["inputs"]
    )


def is_complete(stage: Path) -> bool:
    manifest = _read_manifest(stage)
    return manifest is not None and _first_changed(stage, manifest) is None


def settings_of(stage: Path) -> dict[str, Any]:
    return manifest["depends_on"].get("settings", {}) if (manifest := _read_manifest(stage)) else {}


def seconds_of(stage: Path) -> float:
    return read_json(stage / MANIFEST)["seconds"]


def _files(folder: Path) -> list[str]:
    """Every file and link below `folder`."""
    return sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    )


def _first_changed(stage: Path, manifest: Mapping[str, Any]) -> str | None:
    return next((file for file, sha in manifest["outputs"].items() if not _intact(stage / file, sha)), None)


def _intact(path: Path, sha: str) -> bool:
    return path.is_file() and (path.name == RELOCATED or file_hash(path) == sha)


def _output_hash(path: Path) -> str:
    return "" if path.name == RELOCATED else file_hash(path)


def _input_hash(path: Path) -> str:
    return value_hash(read_json(path / MANIFEST)["outputs"]) if path.is_dir() else file_hash(path)


def _read_manifest(folder: Path) -> dict[str, Any] | None:
    try:
        manifest = read_json(folder / MANIFEST)
    except NewerFormatError:
        raise
    except InputError:
        return None
    return manifest if all(isinstance(manifest.get(key), dict) for key in ("depends_on", "outputs")) else None


def _was_ours(manifest: Path) -> bool:
    """Other programs use this name too. Theirs is whole JSON with other keys, and ours is damaged."""
    try:
        keys = dict(json.loads(manifest.read_bytes())).keys()
    except (OSError, ValueError, TypeError):
        return manifest.exists()
    return not keys or not keys.isdisjoint(("stage", "depends_on", "outputs"))


def _keep_foreign_files(old: Path, new: Path, manifest: dict[str, Any] | None) -> None:
    """Copy over whatever the stage did not write."""
    if old.is_symlink() or not old.is_dir():
        raise InputError(f"{old} is in the way of a stage's folder. Move it, or choose another --out.")
    # With a damaged manifest, the best guess at what we wrote is what we are writing now.
    ours = [MANIFEST, *manifest["outputs"]] if manifest else _files(new) if _was_ours(old / MANIFEST) else []
    for file in sorted(set(_files(old)) - set(ours)):
        if not (new / file).exists():
            (new / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old / file, new / file, follow_symlinks=False)
        elif not _intact(old / file, file_hash(new / file)):
            raise InputError(
                f"{old / file} would be overwritten, and no manifest lists it. "
                "Move it, or choose another --out."
            )
