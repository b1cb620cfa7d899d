"""`info`: what a data file, vendor report, model or run folder holds."""

from pathlib import Path
from typing import Any

from trackfpga.core.files import read_json
from trackfpga.detectors import reading
from trackfpga.hardware.vendor.reports import REPORT_ENDINGS, read_report
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.nn.learner import EdgeClassifier
from trackfpga.nn.model import Model, load_model, shipped_models
from trackfpga.workflow.folder import MANIFEST, made_from


def describe(name: str | Path) -> dict[str, Any]:
    path = Path(name)
    if name in shipped_models() or (path / "model.json").is_file():
        return {"kind": "model", **_describe_model(load_model(name))}
    if manifests := sorted(path.glob(f"[!.]*/{MANIFEST}")):
        return _describe_run(path, manifests)
    if (path / MANIFEST).is_file():
        manifest = read_json(path / MANIFEST)
        return {"kind": "stage", **{key: manifest.get(key) for key in ("stage", "seconds", "outputs")}}
    if path.suffix.lower() in REPORT_ENDINGS and not path.is_dir():
        return {"kind": "report", **read_report(path)}
    return reading.describe(path)


def _describe_run(path: Path, manifests: list[Path]) -> dict[str, Any]:
    """Results of an earlier model than the folder's are left out."""
    evaluated = made_from(path / "evaluate", path / "model")
    synth = path / "synth.json"
    return {
        "kind": "run",
        "stages": {
            manifest.parent.name: {"seconds": read_json(manifest).get("seconds")} for manifest in manifests
        },
        "model": _describe_model(load_model(path)) if (path / "model").is_dir() else None,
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
