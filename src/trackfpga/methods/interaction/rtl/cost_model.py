"""The LUTs of a graph core's memories and control, without running a tool."""

from trackfpga.hardware.cost_model import memory_luts, multiplexer_luts
from trackfpga.hardware.rtl.blocks import BlockFifo
from trackfpga.methods.interaction.rtl.layout import Layout
from trackfpga.methods.interaction.rtl.phases import EDGE_ENCODER, FIRST_GATHER, ONE, Total

SHIFT_REGISTER = 32
"""The cycles by which a LUT delays a bit."""
LEAST_LUTS_A_CORE = 400
"""The FIFOs, tables and counters of the smallest core, with no network at all."""


def memory_and_control_luts(c: Layout) -> int:
    """Follows design.py part by part."""
    depth = c.depth_bits
    links = 1 + 2 * c.node_index + c.edge_count * c.sorts_by_sender
    luts = memory_luts(c.lanes * (2 + c.fixed.logit.bits), depth["score_fifo"]) + c.lanes
    senders = [c.phases[EDGE_ENCODER], *(own.edges for own in c.rounds)]
    for k, (before, phase) in enumerate(zip(senders, c.phases[FIRST_GATHER::2], strict=True)):
        luts += _table(
            c, c.bits(phase.gathers), c.node_lanes, 2 * c.lanes, c.node_index, depth[f"node_table{k}"]
        )
        if queue := depth.get(f"edge_fifo{k}"):
            luts += _fifo(c, c.lanes * (links + c.bits(before.keeps)), queue) + c.lanes * links
    for phase in c.phases[:-1]:
        passing = {*phase.keeps, *(total.message for total in phase.totals)} - {*phase.gives, ONE}
        luts += c.lanes_of(phase) * c.bits(passing) * -(-c.cycles(phase) // SHIFT_REGISTER)
    for k, own in enumerate(c.rounds):
        waiting = c.edge_count * (1 + c.sorts_by_sender) + c.bits(own.edges.bypass)
        luts += _fifo(c, c.node_lanes * waiting, depth[f"node_fifo{k}"])
        for end, totals in own.totals.items():
            table = depth[f"{'sent_' * (end == 'sender')}sum_table{k}"]
            luts += _table(c, c.bits(totals), c.lanes, c.node_lanes, c.edge_count, table)
            luts += sum(_running(c, total) for total in totals)
        if own.resent:
            luts += _table(c, c.bits(own.resent), c.lanes, c.lanes, c.edge_count, depth[f"message_table{k}"])
            luts += _fifo(c, c.lanes * c.edge_count, depth[f"order_fifo{k}"])
    return round(luts + len(depth) * 5 * max(depth.values()))  # about five counters for each memory


def _running(c: Layout, total: Total) -> float:
    """A running sum with its differences, or a running maximum, whose steps compare and choose."""
    message = c.bits([total._replace(is_max=True)])
    steps = [sum(lane >> level & 1 for lane in range(c.lanes)) for level in range(c.prefix_levels)]
    if total.is_max:
        return 1.5 * message * (sum(steps) + c.lanes)
    prefix = sum((message + level + 1) * count for level, count in enumerate(steps))
    return prefix + (c.lanes + c.node_lanes) * c.bits([total])


def _fifo(c: Layout, width: int, depth_bits: int) -> float:
    return memory_luts(width, BlockFifo.FRONT_BITS if c.deep else depth_bits)


def _table(c: Layout, width: int, lanes: int, ports: int, index_bits: int, depth_bits: int) -> float:
    divider = (depth_bits + lanes.bit_length()) * 2 ** max(index_bits - 6, 0) if lanes & lanes - 1 else 0
    memory = 0 if c.deep else memory_luts(lanes * width, depth_bits)
    return ports * (memory + width * multiplexer_luts(lanes) + divider + depth_bits)
