"""From detector hits to track-finding firmware.

`PUBLIC` lists the names that keep working from release to release. Each is imported on first use,
so that the command line starts without torch. `__init__.pyi` gives an editor their types.
The examples in their docstrings start from the lines under "Examples" in docs/python.md.
"""

from trackfpga.core.lazy import forwarding

PUBLIC = {
    "core.errors": ["TrackfpgaError", "CheckError", "InputError", "MissingToolError"],
    "core.graphs": ["Graphs", "Scaling"],
    "core.plugins": ["register_network"],
    "config": ["Config", "load_config"],
    "config.methods": ["MethodSpec", "register_method"],
    "detectors": ["Detector", "register_detector"],
    "detectors.reading": ["read_hits", "iter_hits"],
    "detectors.panda.filters": ["filter_hits"],
    "detectors.panda.simulator": ["simulate_hits", "simulate_stream"],
    "nn.fixed": ["FixedModel", "FixedClassifier"],
    "nn.formats": ["Format"],
    "nn.learner": ["EdgeClassifier"],
    "nn.model": ["Model", "load_model"],
    "nn.training": ["split_events", "train_quantization_aware", "train_integers"],
    "hardware.backends": ["Backend"],
    "hardware.core": ["Core"],
    "hardware.cost_model": ["estimate"],
    "hardware.figures": ["synthesize"],
    "hardware.projects": ["write_project", "verify"],
    "hardware.vendor.reports": ["read_report"],
    "methods.method": ["Method"],
    "methods.interaction.calibration": ["quantize_network"],
    "methods.interaction.components": ["find_tracklets"],
    "methods.interaction.converting": ["from_torch"],
    "methods.interaction.edges": ["Edges"],
    "methods.interaction.graphs": ["build_graphs"],
    "methods.interaction.importing": ["export_checkpoint"],
    "methods.interaction.method": ["train_network"],
    "workflow": ["Run", "RunFolder"],
    "workflow.inference": [
        *("predict", "track", "fit_tracks", "track_with_kernel", "evaluate"),
        *("predict_files", "track_files", "executor"),
    ],
    "workflow.studies.tuning": ["tune"],
    "workflow.studies.scanning": ["scan"],
    "workflow.studies.budget": ["Budget", "fit_run", "fit_model"],
}
_MODULE_OF = {name: module for module, names in PUBLIC.items() for name in names}
__all__ = list(_MODULE_OF)
__getattr__ = forwarding(__name__, _MODULE_OF | {name: name for name in ("geometry", "graphs", "tracking")})


def __dir__() -> list[str]:
    return __all__
