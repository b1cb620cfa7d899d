"""Graphs over all 48 layers, built without truth.

Edges are evaluated against the line from the target. Between layers of different tilt, the distance from that
line measures y, which lets the network tell apart tracks that cross in the top view.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from trackfpga.config import Conditions, StereoGraph
from trackfpga.core.compiling import compiled, inlined
from trackfpga.core.graphs.columns import Graphs, truth_of
from trackfpga.detectors.panda.cells import CELLS
from trackfpga.detectors.panda.conditions import Setup, setups_of
from trackfpga.detectors.panda.geometry import LAYER, LAYERS, PITCH, STEREO_SLOPE
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER, kick_on_axis
from trackfpga.detectors.panda.readout import TAIL_SPREAD, WALL
from trackfpga.methods.kalman.isochrones import DriftTable, drifted, is_timed
from trackfpga.methods.kalman.pairs import pair_up
from trackfpga.methods.kalman.straws import Straws, placed

NODE_FEATURES = ("x/z", "z", "tilt", "iso", "second of its double layer")
EDGE_FEATURES = ("asinh(miss)", "asinh(miss/dz)", "log(dz)", "y/z that explains the miss", "layers skipped")
TIMED_NODE_FEATURES = (
    "log(1 + crowding)",
    "in a stream",
    "has a partner",
    "has tot",
    "pulse's end after the pair's time",
)
TIMED_EDGE_FEATURES = ("lag of the times", "of the pulses' ends", "of the pairs' times")
"""What `times` adds. In a stream, the `iso` of a hit is that which its pair gives."""
SOFT_TURN = 0.06
"""How far the solenoid and scattering turn a soft particle from the line to the target."""
LAG_SLACK = 10.0
"""ns by which two hits of a particle may be further apart than the longest drift time."""
FAR = 4.0
"""A lag counts as at most so many of `TAIL_SPREAD`."""


def build_stereo_graphs(hits: pd.DataFrame, rules: StereoGraph, conditions: Conditions) -> Graphs:
    """Return a graph for each event, with every hit of a live tube as a node."""
    parts = []
    hits = labelled(placed(hits), rules)
    for rows, setup in setups_of(hits, conditions):
        own = setup.live(hits.iloc[rows])
        straws = Straws.of(own, setup)
        names = {"hit_id": own.hit_id.to_numpy()[straws.rows], "particle_id": truth_of(own, straws.rows)}
        parts.append(replace(stereo_graphs(straws, rules, setup), **names))
    return parts[0] if len(parts) == 1 else Graphs.concatenate(parts)


def labelled(hits: pd.DataFrame, rules: StereoGraph) -> pd.DataFrame:
    """Count the hits of the softest particles as noise."""
    if not (rules.truth_min_pz and {"particle_id", "pz"} <= set(hits)):
        return hits
    return hits.assign(particle_id=hits.particle_id.where(hits.pz >= rules.truth_min_pz, -1))


def stereo_graphs(straws: Straws, rules: StereoGraph, setup: Setup) -> Graphs:
    """Return the graphs with no truth. A node's id is its row in the table of hits."""
    hits = straws.hits
    timed = np.isnan(hits.iso).any()
    passage = pair_up(straws)[1] if timed else np.full(len(hits), np.nan)
    angle, nodes = _node_features(hits, passage, straws.planes, straws.drift, rules.times)
    senders = _sender_layers(setup, rules.max_skip)
    windows = _windows(senders, setup, rules.min_momentum)
    lag = straws.drift.longest + LAG_SLACK
    edge_index = _nearest_pairs(
        angle, hits.time.copy(), lag, straws.starts, senders, windows, rules.neighbours
    )
    live_place = np.searchsorted(setup.live_layers, np.arange(LAYERS + 1))
    edges = _edge_features(
        hits, angle, passage, edge_index, live_place, straws.planes, straws.drift, rules.times
    )
    node_offsets = straws.starts[::CELLS]
    return Graphs(
        event_id=straws.event_id,
        node_offsets=node_offsets,
        edge_offsets=np.searchsorted(edge_index[1], node_offsets),
        hit_id=straws.rows,
        particle_id=np.full(len(hits), -1),
        nodes=nodes,
        edges=edges,
        edge_index=edge_index,
    )


@compiled
def _node_features(
    hits: np.ndarray, passage: np.ndarray, planes: np.ndarray, drift: DriftTable, times: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each hit's x/z in double precision, and its features."""
    angle = np.empty(len(hits))
    nodes = np.empty((len(hits), len(NODE_FEATURES) + times * len(TIMED_NODE_FEATURES)), np.float32)
    for node in range(len(hits)):
        hit, paired = hits[node], not math.isnan(passage[node])
        plane = planes[hit.plane]
        guess = drifted(drift, hit.time - passage[node])[0] if paired else WALL / 2
        nodes[node, 0] = angle[node] = hit.wire / plane.z
        nodes[node, 1] = plane.z
        nodes[node, 2] = plane.dxdy * (1 / STEREO_SLOPE)
        nodes[node, 3] = guess if is_timed(hit) else hit.iso
        nodes[node, 4] = (hit.layer_id - 1) % 2
        if times:
            nodes[node, 5] = math.log(np.float32(1 + hit.crowding))
            nodes[node, 6] = is_timed(hit)
            nodes[node, 7] = paired
            nodes[node, 8] = not math.isnan(hit.end)
            nodes[node, 9] = _lag(hit.end - passage[node] - drift.pulse_end)
    return angle, nodes


@compiled
def _edge_features(
    hits: np.ndarray,
    angle: np.ndarray,
    passage: np.ndarray,
    edge_index: np.ndarray,
    live_place: np.ndarray,
    planes: np.ndarray,
    drift: DriftTable,
    times: bool,
) -> np.ndarray:
    edges = np.empty((edge_index.shape[1], len(EDGE_FEATURES) + times * len(TIMED_EDGE_FEATURES)), np.float32)
    for edge in range(len(edges)):
        first, second = edge_index[0, edge], edge_index[1, edge]
        sender, receiver = hits[first], hits[second]
        before, after = planes[sender.plane], planes[receiver.plane]
        turn, dz, tilt = angle[second] - angle[first], after.z - before.z, before.dxdy - after.dxdy
        edges[edge, 0] = _asinh(turn * after.z)
        edges[edge, 1] = _asinh(turn * after.z / dz)
        edges[edge, 2] = math.log(np.float32(dz))
        edges[edge, 3] = turn / tilt if tilt else 0
        edges[edge, 4] = live_place[receiver.layer_id] - live_place[sender.layer_id] - 1
        if times:
            edges[edge, 5] = abs(receiver.time - sender.time) * (1 / drift.longest)
            edges[edge, 6] = abs(_lag(receiver.end - sender.end))
            edges[edge, 7] = abs(_lag(passage[second] - passage[first]))
    return edges


@inlined
def _asinh(value: float) -> float:
    """Several times faster than the C library's."""
    return math.copysign(math.log(np.float32(abs(value) + math.sqrt(1 + value * value))), value)


@inlined
def _lag(time: float) -> float:
    return 0.0 if math.isnan(time) else max(-FAR, min(FAR, time * (1 / TAIL_SPREAD)))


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
    turn = (LAYER.z[receiver] - LAYER.z[sender]) * (SOFT_TURN + bent[receiver] / min_momentum)
    return (1.1 * PITCH + height + turn) / LAYER.z[receiver]


@compiled
def _nearest_pairs(
    angle: np.ndarray,
    time: np.ndarray,
    lag: float,
    starts: np.ndarray,
    senders: np.ndarray,
    windows: np.ndarray,
    neighbours: int,
) -> np.ndarray:
    """Join each hit to its nearest hits in angle of each layer before it, among those within `lag` in time.

    Angles ascend within a cell.
    """
    edge_index, found = np.empty((2, len(angle) * windows.shape[1] * neighbours + 1), np.int64), 0
    nearest = np.empty(windows.shape[1], np.int64)
    for cell in range(len(starts) - 1):
        layer = cell % CELLS - 1
        for skip in range(len(nearest)):
            nearest[skip] = (
                starts[cell - layer + senders[layer, skip]] if starts[cell] < starts[cell + 1] else 0
            )
        for receiver in range(starts[cell], starts[cell + 1]):
            for skip in range(len(nearest)):
                if senders[layer, skip] < 0:
                    break
                first, end = (
                    starts[cell - layer + senders[layer, skip]],
                    starts[cell - layer + senders[layer, skip] + 1],
                )
                while nearest[skip] < end and angle[nearest[skip]] < angle[receiver]:
                    nearest[skip] += 1
                low = high = nearest[skip]
                chosen = 0
                while chosen < neighbours:
                    below = angle[receiver] - angle[low - 1] if low > first else np.inf
                    above = angle[high] - angle[receiver] if high < end else np.inf
                    if min(below, above) > windows[layer, skip]:
                        break
                    sender = low - 1 if below < above else high
                    low, high = min(low, sender), max(high, sender + 1)
                    edge_index[0, found], edge_index[1, found] = sender, receiver
                    in_time = abs(time[sender] - time[receiver]) < lag
                    found += in_time
                    chosen += in_time
    return edge_index[:, :found].copy()
