"""Graphs over all 48 layers, built without truth.

Edges are evaluated against the line from the target. Between layers of different tilt, the distance from that
line measures y, which lets the network tell apart tracks that cross in the top view.
"""

import numpy as np
import pandas as pd

from trackfpga.config import Conditions, StereoGraph
from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs, truth_of
from trackfpga.detectors.panda.cells import CELLS, sort_into_cells
from trackfpga.detectors.panda.conditions import Setup, setups_of
from trackfpga.detectors.panda.geometry import LAYER, LAYERS, PITCH, STEREO_SLOPE
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER, kick_on_axis

NODE_FEATURES = ("x/z", "z", "tilt", "iso", "second of its double layer")
EDGE_FEATURES = ("asinh(miss)", "asinh(miss/dz)", "log(dz)", "y/z that explains the miss", "layers skipped")
SLOPE_SPREAD = 0.06
"""How far the solenoid and scattering turn a soft particle from the line to the target."""


def build_stereo_graphs(hits: pd.DataFrame, rules: StereoGraph, conditions: Conditions) -> Graphs:
    """Return a graph for each event, with every hit of a live tube as a node."""
    parts = [_build(setup.live(hits.iloc[rows]), rules, setup) for rows, setup in setups_of(hits, conditions)]
    return parts[0] if len(parts) == 1 else Graphs.concatenate(parts)


def _build(hits: pd.DataFrame, rules: StereoGraph, setup: Setup) -> Graphs:
    wire = setup.wires(hits)
    event_id, order, starts = sort_into_cells(hits, hits.layer_id.to_numpy(), wire)
    wire, layer = wire[order], hits.layer_id.to_numpy()[order] - 1
    z = setup.planes.z[PLANE_OF_LAYER[layer]]
    dxdy = LAYER.dxdy[layer]
    senders = _sender_layers(setup, rules.max_skip)
    windows = _windows(senders, setup, rules.min_momentum)
    sender, receiver = edge_index = _nearest_pairs(wire / z, starts, senders, windows, rules.neighbours)
    live_place = np.searchsorted(setup.live_layers - 1, layer)

    miss = wire[receiver] - wire[sender] / z[sender] * z[receiver]
    dz, tilt = z[receiver] - z[sender], dxdy[sender] - dxdy[receiver]
    rise = np.divide(miss, tilt * z[receiver], out=np.zeros_like(miss), where=tilt != 0)
    nodes = [wire / z, z, dxdy / STEREO_SLOPE, hits.iso.to_numpy()[order], layer % 2]
    edges = [
        np.arcsinh(miss),
        np.arcsinh(miss / dz),
        np.log(dz),
        rise,
        live_place[receiver] - live_place[sender] - 1,
    ]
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


def _sender_layers(setup: Setup, max_skip: int) -> np.ndarray:
    """Return the layers that each layer has edges from, or -1. All count from 0, and dead ones not at all."""
    live = setup.live_layers - 1
    place = np.searchsorted(live, np.arange(LAYERS))[:, None] - 1 - np.arange(max_skip + 1)
    return np.append(live, -1)[np.maximum(place, -1)]


def _windows(sender: np.ndarray, setup: Setup, min_momentum: float) -> np.ndarray:
    """Return the largest difference in x/z of an edge from each of `_sender_layers`."""
    bent = kick_on_axis(setup.planes)[PLANE_OF_LAYER]
    receiver = np.arange(LAYERS)[:, None]
    height = np.abs(LAYER.dxdy[receiver] - LAYER.dxdy[sender]) * LAYER.half_length[receiver]
    turn = (LAYER.z[receiver] - LAYER.z[sender]) * (SLOPE_SPREAD + bent[receiver] / min_momentum)
    return (1.1 * PITCH + height + turn) / LAYER.z[receiver]


@compiled
def _nearest_pairs(
    angle: np.ndarray, starts: np.ndarray, senders: np.ndarray, windows: np.ndarray, neighbours: int
) -> np.ndarray:
    """Join each hit to its nearest hits in angle of each layer before it. Angles ascend within a cell."""
    edge_index, found = np.empty((2, len(angle) * windows.shape[1] * neighbours), np.int64), 0
    for cell in range(len(starts) - 1):
        layer = cell % CELLS - 1
        for receiver in range(starts[cell], starts[cell + 1]):
            for skip, earlier in enumerate(senders[layer]):
                if earlier < 0:
                    break
                first, end = starts[cell - layer + earlier], starts[cell - layer + earlier + 1]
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
