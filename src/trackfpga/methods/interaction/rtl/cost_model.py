"""The LUTs of a graph core's memories and control, without running a tool."""

from trackfpga.hardware.cost_model import memory_luts, multiplexer_luts
from trackfpga.methods.interaction.rtl.layout import Layout

LEAST_LUTS_A_CORE = 400
"""The FIFOs, tables and counters of the smallest core, with no network at all."""


def memory_and_control_luts(c: Layout) -> int:
    """Follows design.py part by part."""
    depth, pair = c.depth_bits, 2 * c.node_index
    luts = memory_luts(c.lanes * (2 + c.fixed.logit.bits), depth["score_fifo"]) + c.lanes
    for k, (nodes, edges) in enumerate(zip(c.node_tensors, c.edge_tensors, strict=True)):
        luts += _table(c.bits(nodes), c.node_lanes, 2 * c.lanes, c.node_index, depth[f"node_table{k}"])
        if queue := depth.get(f"edge_fifo{k}"):
            luts += memory_luts(c.lanes * (1 + pair + c.bits(edges)), queue) + c.lanes * (1 + pair)
    for k, own in enumerate(c.rounds):
        sums = own.features * own.sum_bits
        prefix = sum(
            (own.signed_bits + level + 1) * sum(lane >> level & 1 for lane in range(c.lanes))
            for level in range(c.prefix_levels)
        )
        luts += _table(sums, c.lanes, c.node_lanes, c.edge_count, depth[f"sum_table{k}"])
        luts += memory_luts(c.node_lanes * (c.edge_count + c.bits(c.node_tensors[k])), depth[f"node_fifo{k}"])
        luts += own.features * prefix + (c.lanes + c.node_lanes) * sums
    return round(luts + len(depth) * 5 * max(depth.values()))  # about five counters for each memory


def _table(width: int, lanes: int, ports: int, index_bits: int, depth_bits: int) -> float:
    divider = (depth_bits + lanes.bit_length()) * 2 ** max(index_bits - 6, 0) if lanes & lanes - 1 else 0
    return ports * (
        memory_luts(lanes * width, depth_bits) + width * multiplexer_luts(lanes) + divider + depth_bits
    )
