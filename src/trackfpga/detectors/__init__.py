"""One folder for each detector, with its geometry, its readers and its simulator."""

from trackfpga.detectors.detector import Detector
from trackfpga.detectors.registry import detector_of, find_detector, known_detectors, register_detector

__all__ = ["Detector", "detector_of", "find_detector", "known_detectors", "register_detector"]
