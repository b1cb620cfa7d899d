"""From hits to graphs."""

from trackfpga.core.graphs.columns import Graphs
from trackfpga.core.graphs.scaling import Scaling
from trackfpga.core.graphs.sizing import Capacity, size_rule, truncate

__all__ = ["Capacity", "Graphs", "Scaling", "size_rule", "truncate"]
