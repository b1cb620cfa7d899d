"""Message passing, as in `FixedLayered`."""

from trackfpga.methods.trigger.graphs import ISO_BITS, heading_of
from trackfpga.methods.trigger.rtl.netlist import Signal, packed
from trackfpga.methods.trigger.rtl.wiring import Edge, Wiring


def pass_messages(c: Wiring, number: int, time: int) -> int:
    """Run one round from `time`, and return when every hit's new state can be read."""
    net, shape, node = c.net, c.fixed.shape, f"node{number}"
    summing = time + 1 + max(c.cycles(f"{side}{number}") for side in shape.rounds[number])
    learned = {}
    for layer in c.layers:
        net.comment(f"Layer {layer}: round {number + 1} of message passing.")
        messages = []
        for side in shape.rounds[number]:
            for edge, message in on_edges(c, f"{side}{number}", layer, heading_of(layer, side), time):
                masked = f"{net.at(edge.valid, message.time)} ? {message} : {message.bits}'d0"
                messages.append(
                    net.at(net.register(f"{message}_sent", message.bits, message.time, masked), summing)
                )
        own = [net.at(part, summing) for part in (c.angle[layer], c.iso[layer], *c.state[layer][1:])]
        bits = shape.node[-1] * c.fixed.output_of(node).bits
        learned[layer] = c.lane(node, layer, f"{node}_{layer}", summing, bits, *own, *messages)

    written = summing + c.cycles(node)
    time = written + c.frames.slots
    heard = shape.rounds[number + 1] if number + 1 < len(shape.rounds) else ["output"]
    sides = [(layer, heading_of(layer, side)) for layer in c.layers for side in heard]
    c.others = {}
    for layer in c.layers:
        net.comment(f"Layer {layer}: keep its hits' states, for themselves and for their neighbours.")
        readers = [side for side in sides if sum(side) == layer]
        wanted = [c.frame["address"], *(edge.other for side in readers for edge in c.edges[side])]
        state = packed(net.at(c.iso[layer], written), learned[layer]), ISO_BITS + learned[layer].bits
        found, *others = c.ring(
            f"state{number}_{layer}",
            *c.slot_at(written),
            *state,
            [net.at(one, time) for one in wanted],
        )
        c.state[layer] = [
            net.at(c.iso[layer], time),
            net.wire(f"learned{number}_{layer}", learned[layer].bits, time, found[ISO_BITS:]),
        ]
        for reader in readers:
            c.others[reader] = [others.pop(0) for _ in c.edges[reader]]
    return time


def on_edges(c: Wiring, block: str, layer: int, heading: int, time: int) -> list[tuple[Edge, Signal]]:
    bits = len(c.fixed.blocks[block][0][-1].biases) * c.fixed.output_of(block).bits
    results = []
    for k, edge in enumerate(c.edges[layer, heading]):
        row = [
            c.net.at(edge.offset, time),
            c.net.at(c.angle[layer], time),
            *c.state[layer],
            c.others[layer, heading][k],
        ]
        results.append((edge, c.lane(block, layer, f"{block}_{layer}_{k}", time, bits, *row)))
    return results
