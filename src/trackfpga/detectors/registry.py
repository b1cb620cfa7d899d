"""The detectors by name: ours, and those that users' modules add."""

import os
import runpy
import traceback
from functools import cache

from trackfpga.config import Design
from trackfpga.core.errors import InputError
from trackfpga.detectors.detector import Detector
from trackfpga.detectors.graph_files.detector import GraphFiles
from trackfpga.detectors.panda.detector import Panda
from trackfpga.detectors.redvid.detector import Redvid
from trackfpga.detectors.trackml.detector import TrackMl
from trackfpga.detectors.velo.detector import Velo

PLUGINS = "TRACKFPGA_PLUGINS"
"""Lists Python files to run. Worker processes inherit it, and no config or model can name code to run."""

_KNOWN: dict[str, Detector] = {one.name: one for one in (Panda(), TrackMl(), Velo(), Redvid(), GraphFiles())}


def register_detector(detector: Detector) -> None:
    """Make a detector known to this process, by its name."""
    _KNOWN[detector.name] = detector


def known_detectors() -> dict[str, Detector]:
    for path in filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)):
        _run_plugin(path)
    return _KNOWN


def find_detector(name: str) -> Detector:
    if name not in (known := known_detectors()):
        raise InputError(
            f"There is no detector `{name}`. Use one of {', '.join(known)}, "
            "or load your own with `trackfpga --plugin FILE.py`."
        )
    return known[name]


def detector_of(design: Design) -> Detector:
    detector = find_detector(design.detector)
    if design.method not in detector.methods:
        raise InputError(
            f"The detector {detector.name} has no `method: {design.method}`. "
            f"Set `method` to {' or '.join(detector.methods)}."
        )
    return detector


@cache
def _run_plugin(path: str) -> None:
    try:
        runpy.run_path(path)
    except Exception as error:  # It is the user's code, so anything can go wrong.
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}. Mend the plug-in.") from error
