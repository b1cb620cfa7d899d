"""A fast simulator of PANDA's Forward Tracking System."""

from trackfpga.simulate.events import simulate
from trackfpga.simulate.root_files import simulate_to_root, write_root

__all__ = ["simulate", "simulate_to_root", "write_root"]
