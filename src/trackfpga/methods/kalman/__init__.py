"""Whole tracks: seeds, a Kalman filter that follows them through the dipole, and arbitration."""

from trackfpga.methods.kalman.finder import Found, find_tracks, trajectory
from trackfpga.methods.kalman.metrics import track_figures
from trackfpga.methods.kalman.seeds import classical_seeds, network_seeds
from trackfpga.methods.kalman.straws import Straws

__all__ = [
    "Found",
    "Straws",
    "classical_seeds",
    "find_tracks",
    "network_seeds",
    "track_figures",
    "trajectory",
]
