"""Which stages of a run folder no longer fit the others, as far as the folder itself can tell."""

from collections.abc import Mapping
from pathlib import Path

from trackfpga.nn.model import Model
from trackfpga.workflow.changes import changed_settings, listed, origins, resting_on
from trackfpga.workflow.firmware import is_of_another_model, project_keys
from trackfpga.workflow.folder import dependencies, is_of_this_release
from trackfpga.workflow.keys import settings_at
from trackfpga.workflow.manifests import MANIFEST, Manifest, changed_outputs, was_ours


def why_stale(run: Path, manifests: Mapping[str, Manifest], model: Model | None) -> dict[str, str]:
    """Map each stale stage to the cause."""
    causes = {name: cause for name in manifests if (cause := _own_cause(run / name, manifests, model))}
    for name in list(causes):
        for later in resting_on(name, manifests):
            causes.setdefault(later, f"it rests on {name}, which is stale")
    ours = filter(was_ours, run.glob(f"[!.]*/{MANIFEST}"))
    damaged = (path.parent.name for path in ours if path.parent.name not in manifests)
    return causes | dict.fromkeys(damaged, "its manifest is damaged")


def _own_cause(stage: Path, manifests: Mapping[str, Manifest], model: Model | None) -> str | None:
    manifest = manifests[stage.name]
    if files := changed_outputs(stage, manifest["outputs"]):
        return f"{files[0]} is missing or was changed"
    if renewed := [name for name, same in origins(stage.name, manifests).items() if not same]:
        return f"it was made before {listed(renewed)} changed"
    made_with = manifest["depends_on"].get("settings", {})
    if not (model and "model" in made_with):
        return None
    if not is_of_this_release(stage):
        return "an earlier release made it" if is_of_this_release(stage.with_name("model")) else None
    if is_of_another_model(stage) or stage.name not in model.design.spec.backends:
        return "it was made from another model"
    keys = project_keys(model.design, stage.name)
    wanted = dependencies(settings_at(model.design, keys), [])["settings"]
    changes = changed_settings({key: made_with[key] for key in keys if key in made_with}, wanted)
    return listed(list(changes), separator="; ") or None
