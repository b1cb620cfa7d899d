"""From hits to graphs."""

from trackfpga.graphs.building import build_graphs
from trackfpga.graphs.columns import Graphs
from trackfpga.graphs.scaling import Scaling
from trackfpga.graphs.sizing import Capacity, size_rule, truncate

__all__ = ["Capacity", "Graphs", "Scaling", "build_graphs", "size_rule", "truncate"]
