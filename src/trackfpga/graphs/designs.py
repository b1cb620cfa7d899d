"""The graphs that a design asks for, from raw hits."""

from typing import Any

import pandas as pd

from trackfpga.config import Design
from trackfpga.filtering import filter_hits
from trackfpga.graphs.building import build_graphs
from trackfpga.graphs.columns import Graphs
from trackfpga.graphs.figures import graph_figures
from trackfpga.graphs.frames import build_frame_graphs
from trackfpga.graphs.stereo import build_stereo_graphs


def graphs_of(hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
    """Return the graphs of each segment. Only the thesis's are filtered by truth, or cut in segments."""
    if design.finds == "tracks":
        return {0: build_stereo_graphs(hits, design.tracks.graph)}
    if design.finds == "chip-tracklets":
        return {0: build_frame_graphs(hits, design.trigger.frames)}
    return build_graphs(filter_hits(hits, design.filters), design.graphs)


def graphs_with_figures(hits: pd.DataFrame, design: Design) -> tuple[dict[int, Graphs], dict[str, Any]]:
    """Return the graphs of hits with truth, and their counts, purity and efficiency."""
    graphs = graphs_of(hits, design)
    if design.finds == "tracks":
        nodes, max_skip = hits.assign(layer=hits.layer_id), design.tracks.graph.max_skip
    else:
        nodes, max_skip = filter_hits(hits, design.filters), 0
    segments = {
        number: graph_figures(nodes, graphs[number], span, max_skip) for number, span in design.spans.items()
    }
    return graphs, {"events": hits.event_id.nunique(), "hits": len(hits), "segments": segments}
