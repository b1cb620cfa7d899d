"""A fast simulator of PANDA's Forward Tracking System."""

from trackfpga.detectors.panda.simulator.events import simulate_hits
from trackfpga.detectors.panda.simulator.root_files import simulate_to_root, write_root

__all__ = ["simulate_hits", "simulate_to_root", "write_root"]
