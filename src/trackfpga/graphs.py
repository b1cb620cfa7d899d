"""`trackfpga.graphs`, as the first release had it."""

import sys

from trackfpga.core.graphs import Capacity, Graphs, Scaling, figures, size_rule, truncate
from trackfpga.methods.interaction.graphs import build_graphs

sys.modules[f"{__name__}.figures"] = figures

__all__ = ["Capacity", "Graphs", "Scaling", "build_graphs", "size_rule", "truncate"]
