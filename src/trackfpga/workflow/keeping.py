"""What must outlive a stage's folder when it runs again: users' files and edits, and a trained model."""

import logging
import os
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json
from trackfpga.workflow.manifests import (
    MANIFEST,
    Manifest,
    changed_outputs,
    files_below,
    output_hash,
    read_manifest,
    was_ours,
)

REPLACED = "replaced"
"""The folder of a run that holds what its stages would have lost."""

log = logging.getLogger(__name__)


def require_replaceable(stage: Path, earlier: Manifest | None, inputs: Iterable[Path]) -> None:
    """Refuse before any work is done."""
    if stage.is_symlink() or (stage.exists() and not stage.is_dir()):
        raise InputError(f"{stage} is in the way of a stage's folder. Move it, or choose another --out.")
    results = {stage.resolve() / file for file in earlier["outputs"]} if earlier else set()
    if path := next((path for path in inputs if path.resolve() in results), None):
        raise InputError(
            f"{path} is an input of this run, and the stage {stage.name} would replace it. "
            "Copy it out of the run folder, or choose another --out."
        )


def keep_from(old: Path, new: Path, earlier: Manifest | None) -> None:
    """Save all that would be lost if the folder `new` took the place of `old`."""
    written = {file: output_hash(new / file) for file in files_below(new)}
    # With a damaged manifest, the best guess at what we wrote is what we are writing now.
    ours = earlier["outputs"] if earlier else written if was_ours(old / MANIFEST) else {}
    for file in sorted(set(files_below(old)) - {*ours, *[MANIFEST] * bool(earlier)}):
        if file not in written:
            _duplicate(old / file, new / file)
        elif changed_outputs(old, {file: written[file]}):
            raise InputError(
                f"{old / file} would be overwritten, and no manifest lists it. "
                "Move it, or choose another --out."
            )
    if _has_other_weights(old, new):
        kept = _set_aside(old, [*ours, MANIFEST])
        log.warning(
            f"{old} gets other weights. The earlier model is kept in {kept}, which serves as --model."
        )
    elif edited := [
        file for file in changed_outputs(old, ours) if file != MANIFEST and (old / file).exists()
    ]:
        log.warning(f"What was changed in {old} is kept in {_set_aside(old, edited)}.")


def _has_other_weights(old: Path, new: Path) -> bool:
    """A later release may store the same training in another form."""
    same_training = _training(old) and _training(old) == _training(new)
    return not same_training and _weights(old) not in (None, _weights(new))


def _training(stage: Path) -> list[dict[str, str]]:
    inputs = manifest["depends_on"].get("inputs", ()) if (manifest := read_manifest(stage)) else ()
    return [own for own in inputs if own["name"] in ("train", "quantize")]


def _weights(stage: Path) -> object:
    """Return what training gave a model. Its other keys, such as a threshold, take no time to set again."""
    try:
        return read_json(stage / "model.json").get("segments")
    except InputError:
        return None


def _set_aside(stage: Path, files: Iterable[str]) -> Path:
    places = (stage.parent / REPLACED / f"{stage.name}-{number}" for number in count(1))
    kept = next(place for place in places if not place.exists())
    partial = stage.with_name(f".{stage.name}.kept")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    for file in set(files).intersection(files_below(stage)):
        _duplicate(stage / file, partial / file)
    kept.parent.mkdir(exist_ok=True)
    return partial.rename(kept)


def _duplicate(source: Path, copy: Path) -> None:
    """A hard link takes no room, however large a user's data are."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, copy, follow_symlinks=False)
    except OSError:  # Not every file system has them.
        shutil.copy2(source, copy, follow_symlinks=False)
