"""The graphs that the trigger builds on the chip, in the chip's own integers.

A word of input holds the next hit of every layer. The hits that a layer keeps fill its slots, and each looks
at a few hits in the layers on either side. `rtl/` does all of this in Verilog.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Filters, Frames
from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs
from trackfpga.detectors.panda.cells import sort_into_cells
from trackfpga.detectors.panda.filters import filter_hits, has_truth
from trackfpga.detectors.panda.geometry import GAS_RADIUS, LAYER, VERTICAL_LAYERS, column_at

TUBE_BITS, ISO_BITS, WORD_BITS, ANGLE_BITS, OFFSET_BITS = 9, 5, 5, 13, 7
"""An angle is -x/z in units of 2^-ANGLE_BITS. An offset is the difference of two angles, scaled to fit."""
LAST_WORD = 2**WORD_BITS - 1
"""A long event closes at this word, whose hits and all later ones are cut. That bounds the latency."""
GEOMETRY_FRACTION = 4
MIDPOINT_SHIFT = 3
"""The choice between two neighbours needs no finer angles than those with so many bits dropped."""
LAST_BEFORE_LONG_GAP = 16
# The low bits that an offset drops, by the edge's downstream layer. Its range is then the widest edge:
# 2.3 to 5 cm in general, and more where the dipole has turned a soft particle from the line to the target.
OFFSET_SHIFTS = np.bincount([9, 15, 17, 19, 21, 23], [1, 1, 4, 1, 1, 1], 26).astype(int)
NODE_COLUMNS = ("layer", "slot", "word", "angle", "iso")
UPSTREAM, DOWNSTREAM = -1, 1


class Sides(NamedTuple):
    """The edges from each hit to one neighbouring layer, by hit and then by lane."""

    own: np.ndarray
    other: np.ndarray
    offset: np.ndarray


def read_out(hits: pd.DataFrame, frames: Frames) -> pd.DataFrame:
    """Return the hits as a readout sends them: by event, `layer`, `tube` and `drift`, each with its `word`.

    This is all that the host does. The two short tubes of a split column share one number.
    """
    hits = filter_hits(hits, Filters(truth_min_pz=None, truth_one_hit_per_layer=False))
    hits = hits[hits.layer.between(frames.layers[0], frames.layers[-1])]
    tube = np.rint(column_at(hits.layer_id.to_numpy(), hits.x.to_numpy())).astype(np.int64)
    _, order, starts = sort_into_cells(hits, hits.layer.to_numpy(), tube)
    drift = np.minimum(hits.iso.to_numpy() * (2**ISO_BITS / GAS_RADIUS), 2**ISO_BITS - 1).astype(np.int64)
    word = np.arange(len(hits)) - np.repeat(starts[:-1], np.diff(starts))
    return hits.assign(tube=tube, drift=drift).take(order).assign(word=word).reset_index(drop=True)


def with_slots(readout: pd.DataFrame, frames: Frames) -> pd.DataFrame:
    """Add each hit's `slot`, which is -1 if the chip drops it, and `cut`, where that is for lack of room."""
    columns = (readout[name].to_numpy(np.int64, copy=True) for name in ("word", "tube", "drift"))
    slot, cut = _fill_slots(*columns, frames.slots, frames.hits_a_tube)
    return readout.assign(slot=slot, cut=cut)


def geometry(layer: int | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the integers in `angle = (step * tube + start) >> GEOMETRY_FRACTION`."""
    index = VERTICAL_LAYERS[np.asarray(layer) - 1] - 1
    scale = 2 ** (ANGLE_BITS + GEOMETRY_FRACTION) / LAYER.z[index]
    step = np.rint(scale * LAYER.spacing[index]).astype(np.int64)
    middle = LAYER.columns[index] // 2
    middle_x = LAYER.first_x[index] - middle * LAYER.spacing[index]
    return step, np.rint(-scale * middle_x).astype(np.int64) - step * middle


def is_near(layer: int | np.ndarray, heading: int) -> bool | np.ndarray:
    """Whether the neighbouring layer is the other half of this one's double layer."""
    return layer % 2 == (heading == DOWNSTREAM)


def heading_of(layer: int, side: str) -> int:
    """Return where a layer's `near` or `far` neighbour lies. The `output` side is upstream."""
    return UPSTREAM if side == "output" or is_near(layer, UPSTREAM) == (side == "near") else DOWNSTREAM


def lanes_of(frames: Frames, layer: int, heading: int) -> int:
    if layer + heading not in frames.layers or layer not in frames.layers:
        return 0
    if min(layer, layer + heading) == LAST_BEFORE_LONG_GAP:
        return frames.long
    return frames.near if is_near(layer, heading) else frames.far


def build_trigger_graphs(hits: pd.DataFrame, frames: Frames) -> Graphs:
    """Return a graph an event: the kept hits with `NODE_COLUMNS`, and the edges that the chip scores."""
    return graphs_of_readout(with_slots(read_out(with_counted_truth(hits), frames), frames), frames)


def with_counted_truth(hits: pd.DataFrame) -> pd.DataFrame:
    """For the labels alone, a hit that the truth filters would drop belongs to no particle."""
    if not has_truth(hits):
        return hits
    counted = filter_hits(hits.assign(row=np.arange(len(hits))), Filters()).row
    return hits.assign(particle_id=hits.particle_id.where(np.bincount(counted, minlength=len(hits)) > 0, -1))


def graphs_of_readout(readout: pd.DataFrame, frames: Frames) -> Graphs:
    kept = readout[readout.slot >= 0]
    step, start = geometry(kept.layer.to_numpy())
    wrapped = ((step * kept.tube + start).to_numpy() >> GEOMETRY_FRACTION) + 2 ** (ANGLE_BITS - 1)
    kept = kept.assign(angle=wrapped % 2**ANGLE_BITS - 2 ** (ANGLE_BITS - 1), iso=kept.drift)
    event_id, firsts = np.unique(kept.event_id, return_index=True)
    nodes = np.ascontiguousarray(kept[list(NODE_COLUMNS)], np.int16)
    node_offsets = np.append(firsts, len(kept))
    receiver, sender, offset = sides(nodes, node_offsets, frames, UPSTREAM)
    return Graphs(
        event_id=event_id,
        node_offsets=node_offsets,
        edge_offsets=np.searchsorted(receiver, node_offsets),
        hit_id=kept.hit_id.to_numpy(),
        particle_id=kept.particle_id.to_numpy() if "particle_id" in kept else np.full(len(kept), -1),
        nodes=nodes,
        edges=offset[:, None].astype(np.int16),
        edge_index=np.stack([sender, receiver]),
    )


def sides(nodes: np.ndarray, node_offsets: np.ndarray, frames: Frames, heading: int) -> Sides:
    lanes = np.array([lanes_of(frames, layer, heading) for layer in range(len(OFFSET_SHIFTS))])
    return Sides(*_look(nodes[:, 0].copy(), nodes[:, 3].astype(np.int64), node_offsets, lanes, heading))


@compiled
def _fill_slots(
    word: np.ndarray, tube: np.ndarray, drift: np.ndarray, slots: int, hits_a_tube: int
) -> tuple[np.ndarray, np.ndarray]:
    """A hit repeats if the last kept one has its tube and either its drift time or a twin of its own."""
    slot = np.full(len(word), -1)
    cut = np.zeros(len(word), np.bool_)
    filled = in_tube = last = 0
    for hit in range(len(word)):
        if word[hit] == 0:
            filled = 0
        same_tube = filled > 0 and tube[hit] == tube[last]
        late = word[hit] >= LAST_WORD
        if same_tube and (drift[hit] == drift[last] or in_tube == hits_a_tube) and not late:
            continue
        if filled == slots or late:
            cut[hit] = True
            continue
        slot[hit] = filled
        last = hit
        in_tube = in_tube + 1 if same_tube else 1
        filled += 1
    return slot, cut


@compiled
def _look(
    layer: np.ndarray, angle: np.ndarray, node_offsets: np.ndarray, lanes: np.ndarray, heading: int
) -> np.ndarray:
    """Of K lanes, lane k sees the slots k, k + K, ... and takes the nearest: the K nearest are all seen."""
    edges = np.empty((3, len(layer) * lanes.max()), np.int64)
    found = 0
    for graph in range(len(node_offsets) - 1):
        first, end = node_offsets[graph], node_offsets[graph + 1]
        starts = first + np.searchsorted(layer[first:end], np.arange(len(lanes) + 1))
        for own in range(first, end):
            there = layer[own] + heading
            count = lanes[layer[own]]
            for lane in range(starts[there], min(starts[there] + count, starts[there + 1])):
                other = lane
                for later in range(lane + count, starts[there + 1], count):
                    midpoint = (angle[later - count] >> MIDPOINT_SHIFT) + (angle[later] >> MIDPOINT_SHIFT)
                    if midpoint < 2 * (angle[own] >> MIDPOINT_SHIFT):
                        other = later
                offset = angle[other] - angle[own] >> OFFSET_SHIFTS[max(layer[own], there)]
                if -(1 << OFFSET_BITS - 1) <= offset < 1 << OFFSET_BITS - 1:
                    edges[0, found], edges[1, found], edges[2, found] = own, other, offset
                    found += 1
    return edges[:, :found].copy()
