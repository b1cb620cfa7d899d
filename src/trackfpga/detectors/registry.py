"""The detectors by name: ours, and those that users' modules add."""

from trackfpga.config import Design
from trackfpga.config.methods import known_methods
from trackfpga.core.errors import InputError
from trackfpga.core.plugins import run_plugins
from trackfpga.detectors.acts.detector import Acts
from trackfpga.detectors.detector import Detector
from trackfpga.detectors.graph_files.detector import GraphFiles
from trackfpga.detectors.panda.detector import Panda
from trackfpga.detectors.redvid.detector import Redvid
from trackfpga.detectors.trackml.detector import TrackMl
from trackfpga.detectors.velo.detector import Velo

_KNOWN: dict[str, Detector] = {
    one.name: one for one in (Panda(), TrackMl(), Velo(), Redvid(), GraphFiles(), Acts())
}


def register_detector(detector: Detector) -> None:
    """Make `detector` known to this process, by its name.

    Example:
        >>> class Telescope(Detector):
        ...     name = "telescope"
        ...     columns = ("plane", "x")
        >>> register_detector(Telescope())
        >>> hits.assign(plane=1)[["event_id", "plane", "x"]].to_csv("beam.csv")
        >>> list(trackfpga.read_hits("beam.csv", "telescope"))
        ['event_id', 'hit_id', 'plane', 'x']
    """
    _KNOWN[detector.name] = detector


def known_detectors() -> dict[str, Detector]:
    run_plugins()
    return _KNOWN


def find_detector(name: str) -> Detector:
    if name not in (known := known_detectors()):
        raise InputError(
            f"There is no detector `{name}`. Use one of {', '.join(known)}, "
            "or load your own with `trackfpga --plugin FILE.py`."
        )
    return known[name]


def methods_for(detector: Detector) -> list[str]:
    """Return the names of the methods that work on a detector's hits."""
    others = [name for name, spec in known_methods().items() if detector.name in spec.detectors]
    return list(dict.fromkeys([*detector.methods, *others]))


def detector_of(design: Design) -> Detector:
    detector = find_detector(design.detector)
    if design.method not in detector.methods and detector.name not in design.spec.detectors:
        raise InputError(
            f"The detector {detector.name} has no `method: {design.method}`. "
            f"Set `method` to {' or '.join(methods_for(detector))}."
        )
    return detector
