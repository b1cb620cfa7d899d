"""From filtered hits to graphs."""

from trackfpga.graphs.building import build_graphs
from trackfpga.graphs.columns import Graphs
from trackfpga.graphs.designs import graphs_of, graphs_with_figures
from trackfpga.graphs.figures import graph_figures
from trackfpga.graphs.scaling import Scaling
from trackfpga.graphs.sizing import Capacity, pad, size_rule, truncate

__all__ = [
    "Capacity",
    "Graphs",
    "Scaling",
    "build_graphs",
    "graph_figures",
    "graphs_of",
    "graphs_with_figures",
    "pad",
    "size_rule",
    "truncate",
]
