"""`info`: what a data file, vendor report, model or run folder holds."""

from pathlib import Path
from typing import Any

from trackfpga.core.files import read_json
from trackfpga.detectors import reading
from trackfpga.hardware.vendor.reports import REPORT_ENDINGS, read_report
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.nn.learner import EdgeClassifier
from trackfpga.nn.model import Model, load_model, shipped_models
from trackfpga.workflow.folder import made_from
from trackfpga.workflow.keeping import REPLACED
from trackfpga.workflow.manifests import MANIFEST, read_manifests
from trackfpga.workflow.staleness import why_stale


def describe(name: str | Path) -> dict[str, Any]:
    path = Path(name)
    if name in shipped_models() or (path / "model.json").is_file():
        return {"kind": "model", **_describe_model(load_model(name))}
    if any(path.glob(f"[!.]*/{MANIFEST}")):
        return _describe_run(path)
    if (path / MANIFEST).is_file():
        manifest = read_json(path / MANIFEST)
        return {"kind": "stage", **{key: manifest.get(key) for key in ("stage", "seconds", "outputs")}}
    if path.suffix.lower() in REPORT_ENDINGS and not path.is_dir():
        return {"kind": "report", **read_report(path)}
    return reading.describe(path)


def _describe_run(path: Path) -> dict[str, Any]:
    """The metrics of an earlier model than the folder's are left out."""
    model = load_model(path) if (path / "model/model.json").exists() else None
    manifests = read_manifests(path)
    causes = why_stale(path, manifests, model)
    stages = {
        name: {
            "seconds": manifests.get(name, {}).get("seconds"),
            "stale": name in causes,
            "why": causes.get(name),
        }
        for name in sorted({*manifests, *causes})
    }
    evaluated = made_from(path / "evaluate", path / "model")
    synth = path / "synth.json"
    return {
        "kind": "run",
        "stages": stages,
        "replaced": sorted(map(str, path.glob(f"{REPLACED}/*"))),
        "model": model and _describe_model(model),
        "metrics": read_json(path / "evaluate/metrics.json") if evaluated else None,
        "synth": read_json(synth) if synth.is_file() else None,
    }


def _describe_model(model: Model) -> dict[str, Any]:
    segments: dict[int, dict[str, Any]] = {}
    for number, segment in model.segments.items():
        own = segments[number] = {
            "parameters": sum(weights.numel() for weights in segment.network.parameters()),
            "shape": segment.network.shape.model_dump(exclude={"borders"}),
        }
        if isinstance(segment.network, EdgeClassifier):
            own |= {"balanced_threshold": segment.balanced_threshold, "threshold": model.threshold(number)}
        if segment.integers:
            own["types"] = segment.integers.types
        if isinstance(segment.integers, FixedProgram):
            own["tensors"] = segment.integers.tensors.to_dict("index")
    capacity = model.capacity._asdict() if model.design.spec.has_capacity else None
    return model.design.in_effect() | {"capacity": capacity, "segments": segments}
