"""Whole tracks: seeds, a Kalman filter that follows them through the dipole, and arbitration."""

from trackfpga.tracking.tracks.finder import Found, find_tracks, trajectory
from trackfpga.tracking.tracks.metrics import track_figures
from trackfpga.tracking.tracks.seeds import classical_seeds, network_seeds
from trackfpga.tracking.tracks.straws import Straws

__all__ = [
    "Found",
    "Straws",
    "classical_seeds",
    "find_tracks",
    "network_seeds",
    "track_figures",
    "trajectory",
]
