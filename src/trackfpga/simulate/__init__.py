"""A fast simulator of PANDA's Forward Tracking System."""

from trackfpga.simulate.events import simulate

__all__ = ["simulate"]
