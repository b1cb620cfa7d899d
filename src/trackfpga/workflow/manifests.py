"""A stage's manifest: all that the stage depends on, and the files that it wrote."""

import hashlib
import json
from pathlib import Path
from typing import Any

from trackfpga.core.errors import InputError, NewerFormatError
from trackfpga.core.files import file_hash, read_json

Manifest = dict[str, Any]

MANIFEST = "manifest.json"
RELOCATED = "hls4ml_config.yml"
"""It names its own folder, and is written again wherever that lies. So its content is no result."""


def value_hash(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def input_hash(path: Path) -> str:
    return value_hash(read_json(path / MANIFEST)["outputs"]) if path.is_dir() else file_hash(path)


def output_hash(path: Path) -> str:
    return "" if path.name == RELOCATED else file_hash(path)


def read_manifest(stage: Path) -> Manifest | None:
    try:
        manifest = read_json(stage / MANIFEST)
    except NewerFormatError:
        raise
    except InputError:
        return None
    return manifest if all(isinstance(manifest.get(key), dict) for key in ("depends_on", "outputs")) else None


def read_manifests(run: Path) -> dict[str, Manifest]:
    """Return those of a run folder by stage, the oldest first."""
    paths = sorted(run.glob(f"[!.]*/{MANIFEST}"), key=lambda path: (path.stat().st_mtime_ns, path))
    return {path.parent.name: manifest for path in paths if (manifest := read_manifest(path.parent))}


def files_below(folder: Path) -> list[str]:
    """Links count as files."""
    return sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    )


def changed_outputs(stage: Path, outputs: dict[str, str]) -> list[str]:
    """Return the files that are missing, or are not as the stage wrote them."""
    return [
        file
        for file, sha in outputs.items()
        if not ((stage / file).is_file() and output_hash(stage / file) == sha)
    ]


def was_ours(manifest: Path) -> bool:
    """Other programs use this name too. Theirs is whole JSON with other keys, and ours is damaged."""
    try:
        keys = dict(json.loads(manifest.read_bytes())).keys()
    except (OSError, ValueError, TypeError):
        return manifest.exists()
    return not keys or not keys.isdisjoint(("stage", "depends_on", "outputs"))
