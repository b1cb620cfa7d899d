"""`trackfpga.tracking`, as the first release had it."""

from trackfpga.methods.interaction.components import find_tracklets
from trackfpga.nn.metrics import balanced_threshold, edge_figures, tracklet_figures

__all__ = ["balanced_threshold", "edge_figures", "find_tracklets", "tracklet_figures"]
