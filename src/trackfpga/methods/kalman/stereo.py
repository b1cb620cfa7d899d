"""Graphs over all 48 layers, built without truth.

Edges are judged against the line from the target. Between layers of different tilt, the distance from that
line measures y, which lets the network tell apart tracks that cross in the top view.
"""

import numpy as np
import pandas as pd

from trackfpga.config import StereoGraph
from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs, truth_of
from trackfpga.detectors.panda.cells import CELLS, sort_into_cells
from trackfpga.detectors.panda.geometry import LAYER, LAYERS, PITCH, STEREO_SLOPE, wire_at_y0
from trackfpga.detectors.panda.planes import KICK_PER_TESLA_CM, PLANES

NODE_FEATURES = ("x/z", "z", "tilt", "iso", "second of its double layer")
EDGE_FEATURES = ("asinh(miss)", "asinh(miss/dz)", "log(dz)", "y/z that explains the miss", "layers skipped")
SLOPE_SPREAD = 0.06
"""How far the solenoid and scattering turn a soft particle from the line to the target."""


def build_stereo_graphs(hits: pd.DataFrame, rules: StereoGraph) -> Graphs:
    """Return a graph for each event, with every hit as a node."""
    wire = wire_at_y0(hits.layer_id.to_numpy(), hits.x.to_numpy(), hits.y.to_numpy())
    event_id, order, starts = sort_into_cells(hits, hits.layer_id.to_numpy(), wire)
    wire, layer = wire[order], hits.layer_id.to_numpy()[order] - 1
    z, dxdy = LAYER.z[layer], LAYER.dxdy[layer]
    sender, receiver = edge_index = _nearest_pairs(wire / z, starts, _windows(rules), rules.neighbours)

    miss = wire[receiver] - wire[sender] / z[sender] * z[receiver]
    dz, tilt = z[receiver] - z[sender], dxdy[sender] - dxdy[receiver]
    rise = np.divide(miss, tilt * z[receiver], out=np.zeros_like(miss), where=tilt != 0)
    nodes = [wire / z, z, dxdy / STEREO_SLOPE, hits.iso.to_numpy()[order], layer % 2]
    edges = [np.arcsinh(miss), np.arcsinh(miss / dz), np.log(dz), rise, layer[receiver] - layer[sender] - 1]
    node_offsets = starts[::CELLS]
    return Graphs(
        event_id=event_id,
        node_offsets=node_offsets,
        edge_offsets=np.searchsorted(receiver, node_offsets),
        hit_id=hits.hit_id.to_numpy()[order],
        particle_id=truth_of(hits, order),
        nodes=np.stack(nodes, axis=1, dtype=np.float32),
        edges=np.stack(edges, axis=1, dtype=np.float32),
        edge_index=edge_index,
    )


def _windows(rules: StereoGraph) -> np.ndarray:
    """Return the largest difference in x/z of an edge, by its receiver's layer and the layers it skips."""
    bent = KICK_PER_TESLA_CM * np.cumsum(PLANES.tesla[:-1] * np.diff(PLANES.z))[PLANES.layer_id[1:] > 0]
    receiver = np.arange(LAYERS)[:, None]
    sender = np.maximum(receiver - 1 - np.arange(rules.max_skip + 1), 0)
    height = np.abs(LAYER.dxdy[receiver] - LAYER.dxdy[sender]) * LAYER.half_length[receiver]
    turn = (LAYER.z[receiver] - LAYER.z[sender]) * (SLOPE_SPREAD + bent[receiver] / rules.min_momentum)
    return (1.1 * PITCH + height + turn) / LAYER.z[receiver]


@compiled
def _nearest_pairs(angle: np.ndarray, starts: np.ndarray, windows: np.ndarray, neighbours: int) -> np.ndarray:
    """Join each hit to its nearest hits in angle of each layer before it. Angles ascend within a cell."""
    edge_index, found = np.empty((2, len(angle) * windows.shape[1] * neighbours), np.int64), 0
    for cell in range(len(starts) - 1):
        layer = cell % CELLS - 1
        for receiver in range(starts[cell], starts[cell + 1]):
            for skip in range(min(windows.shape[1], layer)):
                first, end = starts[cell - 1 - skip], starts[cell - skip]
                low = high = first + np.searchsorted(angle[first:end], angle[receiver])
                while high - low < neighbours:
                    below = angle[receiver] - angle[low - 1] if low > first else np.inf
                    above = angle[high] - angle[receiver] if high < end else np.inf
                    if min(below, above) > windows[layer, skip]:
                        break
                    low, high = (low - 1, high) if below < above else (low, high + 1)
                for sender in range(low, high):
                    edge_index[0, found], edge_index[1, found] = sender, receiver
                    found += 1
    return edge_index[:, :found].copy()
