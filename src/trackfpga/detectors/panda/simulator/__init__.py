"""A fast simulator of PANDA's Forward Tracking System."""

from trackfpga.detectors.panda.simulator.events import simulate_hits
from trackfpga.detectors.panda.simulator.root_files import simulate_to_root, write_root
from trackfpga.detectors.panda.simulator.stream import simulate_stream

__all__ = ["simulate_hits", "simulate_stream", "simulate_to_root", "write_root"]
