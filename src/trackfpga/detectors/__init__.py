"""One module for each detector. It says how its hits are read, checked, simulated and joined into graphs."""

from trackfpga.detectors.detector import Detector
from trackfpga.detectors.registry import detector_of, find_detector, known_detectors, register_detector

__all__ = ["Detector", "detector_of", "find_detector", "known_detectors", "register_detector"]
