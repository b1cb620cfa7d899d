"""Why a stage is out of date, and which later stages rest on it."""

import json
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from trackfpga.workflow.manifests import Manifest, value_hash

DIGESTS = {
    "trackfpga": "trackfpga was upgraded",
    "recipe": "trackfpga was upgraded",
    "source": "trackfpga's source changed",
    "plugins": "a plug-in's source changed",
    "acts.geometry": "the learned geometry changed",
    "model": "the model changed",
    "vectors": "the test vectors changed",
}
"""What a change means in those of a stage's settings that a user does not write."""
READ_ALONE = {"model.json": "model", "test_hits.parquet": "graphs"}
"""The files that a stage reads without the rest of their stage."""
MOST_NAMED = 6


def differences(before: Mapping[str, Any], now: Mapping[str, Any], ignoring: Container[str]) -> list[str]:
    """Say how two results of `dependencies` differ, but for the inputs from the stages in `ignoring`."""
    old, new = (
        {
            (own["name"], own["sha256"])
            for own in side.get("inputs", ())
            if _origin(own["name"]) not in ignoring
        }
        for side in (before, now)
    )
    gone, come = ({name for name, _ in side} for side in (old - new, new - old))
    inputs = {"it no longer reads {}": gone - come, "it now reads {}": come - gone, "{} changed": gone & come}
    found = [text.format(listed(sorted(names))) for text, names in inputs.items() if names]
    settings = (side.get("settings", {}) | {"trackfpga": side.get("trackfpga")} for side in (before, now))
    return [*found, *dict.fromkeys(changed_settings(*settings))]


def _origin(name: str) -> str:
    return READ_ALONE.get(name, name)


def changed_settings(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    """A key is absent if it has its default, or if the stage does not read it."""
    old, new = (dict(_dotted(side)) for side in (before, now))
    for key in old | new:
        if old.get(key) == new.get(key):
            continue
        if key in DIGESTS:
            yield DIGESTS[key]
        elif key not in new:
            yield f"`{key}={old[key]:.60}` no longer applies"
        elif key not in old:
            yield f"`{key}={new[key]:.60}` is new"
        else:
            yield f"`{key}` went from {old[key]:.60} to {new[key]:.60}"


def _dotted(settings: Mapping[str, Any], place: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{place}{key}.")
        else:
            yield place + key, json.dumps(value, ensure_ascii=False)


def listed(names: Sequence[str], most: int = MOST_NAMED, separator: str = ", ") -> str:
    more = [f"and {len(names) - most} more"] if len(names) > most else []
    return separator.join([*names[:most], *more])


def origins(stage: str, manifests: Mapping[str, Manifest]) -> dict[str, bool]:
    """Map each stage that `stage` was made from to whether it still has the files that it had then.

    A project knows its model by the weights, not by the files, so here it always counts as unchanged.
    """
    depends_on = manifests[stage]["depends_on"]
    inputs = [(own["name"], own["sha256"]) for own in depends_on.get("inputs", ())]
    found = {name: sha == value_hash(manifests[name]["outputs"]) for name, sha in inputs if name in manifests}
    files = {
        **{origin: [sha for name, sha in inputs if name == file] for file, origin in READ_ALONE.items()},
        "rtl" if "rtl" in manifests else "hls": [sha for _, sha in inputs if stage == "synth"],
    }
    for name, hashes in files.items():
        if hashes and name in manifests:
            found[name] = set(hashes) <= set(manifests[name]["outputs"].values())
    if "model" in depends_on.get("settings", {}) and "model" in manifests:
        found["model"] = True
    return found


def resting_on(stage: str, manifests: Mapping[str, Manifest]) -> list[str]:
    """Return the stages that were made from `stage`, directly or not."""
    sources = {name: origins(name, manifests).keys() for name in manifests}
    reached = {stage}
    while more := {name for name, own in sources.items() if own & reached} - reached:
        reached |= more
    return [name for name in manifests if name in reached - {stage}]
