"""From detector hits to track-finding firmware.

`PUBLIC` lists the names that keep working from release to release. Each is imported on first use,
so that the command line starts without torch.
"""

from importlib import import_module
from typing import Any

PUBLIC = {
    "errors": ["TrackfpgaError", "CheckError", "InputError", "MissingToolError"],
    "config": ["Config", "load_config"],
    "simulate.panda": ["simulate_hits"],
    "inputs": ["read_hits", "iter_hits"],
    "filtering": ["filter_hits"],
    "graphs": ["Graphs", "Scaling", "build_graphs"],
    "detectors": ["Detector", "register_detector"],
    "models.importing": ["export_checkpoint"],
    "training": ["split_events", "train_network", "train_integers"],
    "quantize": ["FixedModel", "quantize_network"],
    "tracking": ["find_tracklets"],
    "model": ["Model", "load_model"],
    "applying": [
        *("predict", "track", "fit_tracks", "track_with_kernel", "evaluate"),
        *("predict_files", "track_files", "executor"),
    ],
    "convert": ["write_project", "verify"],
    "synth": ["synthesize", "estimate", "read_report"],
    "pipeline": ["Run", "RunFolder"],
    "studies.tuning": ["tune"],
    "studies.scanning": ["scan"],
    "studies.budget": ["Budget", "fit_run", "fit_model"],
}
_MODULE_OF = {name: module for module, names in PUBLIC.items() for name in names}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'trackfpga' has no attribute {name!r}")
    return getattr(import_module(f"trackfpga.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
