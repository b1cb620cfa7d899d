"""From scored edges to tracklets, and how good both are."""

from trackfpga.tracking.metrics import balanced_threshold, edge_figures, tracklet_figures
from trackfpga.tracking.tracklets import find_tracklets

__all__ = ["balanced_threshold", "edge_figures", "find_tracklets", "tracklet_figures"]
