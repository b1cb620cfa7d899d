"""From logits to links and labels, as in `tracking/chains.py`, and out."""

from trackfpga.methods.trigger.graphs import UPSTREAM, WORD_BITS
from trackfpga.methods.trigger.rtl.netlist import Signal, packed
from trackfpga.methods.trigger.rtl.network import on_edges
from trackfpga.methods.trigger.rtl.wiring import ADDRESS, TRUE, Wiring
from trackfpga.methods.trigger.rtl.words import LABEL_RECORD

MATCHING_CYCLES, HOPS_A_CYCLE = 4, 3


def match(c: Wiring, time: int) -> int:
    """Score the edges upstream and choose among them. Return when the links are known."""
    net, slots, logit, scored = (
        c.net,
        c.frames.slots,
        c.fixed.logit.bits,
        time + c.cycles("output") + 1,
    )
    for layer in c.layers[1:]:
        net.comment(f"Layer {layer}: score its edges upstream, and link each hit to at most one sender.")
        edges, logits = zip(*on_edges(c, "output", layer, UPSTREAM, time), strict=True)
        widths = {"linked": 1, "sender": ADDRESS, "logit": logit, "taken": slots}
        c.links[layer] = {
            name: net.wire(f"{name}{layer}", bits, scored + MATCHING_CYCLES) for name, bits in widths.items()
        }
        net.instance(
            "trackfpga_matcher",
            f"matcher{layer}",
            {"SLOTS": slots, "LANES": len(edges), "BITS": logit, "CUT": c.logit_cut},
            len(edges) * (48 + 4 * len(edges)) + 5 * slots,
            valid=packed(*(net.at(edge.valid, scored) for edge in edges)),
            senders=packed(*(net.at(edge.other, scored) for edge in edges)),
            logits=packed(*(net.at(one, scored) for one in logits)),
            base=net.at(c.frame["base"], scored + 2),
            starting=net.at(c.starting, scored + 3),
            **c.links[layer],
        )
    return scored + MATCHING_CYCLES


def label(c: Wiring, linked: int) -> int:
    """Walk from each hit to the head of its chain, which names it. Return when all are there."""
    net, start = c.net, linked + c.frames.slots
    end = start + max(last - first for first, last in c.frames.segments) // HOPS_A_CYCLE
    writing = c.slot_at(linked)
    for first, last in c.frames.segments:
        for layer in range(first, last + 1):
            net.comment(f"Layer {layer}: follow its links back as far as layer {first}.")
            name, joined = f"{layer}from{first}", []
            if layer < last:
                links = c.links[layer + 1]["taken"]
                (taken,) = c.ring(
                    f"followed{layer}",
                    *writing,
                    links,
                    links.bits,
                    [net.at(c.frame["last_address"], start)],
                )
                wide = net.wire(f"followers{layer}", 16, start, packed(taken, f"{16 - taken.bits}'d0"))
                joined.append(
                    net.wire(f"sends{layer}", 1, start, f"{wide}[{net.at(c.frame['slot'], start)}]", 3)
                )
            # The hit reached: its address, its layer within the segment, and whether the walk goes on.
            head = net.wire(
                f"walk{name}",
                10,
                start,
                packed(net.at(c.frame["address"], start), f"4'd{layer - first}", "1'b1"),
            )
            for hop, at in enumerate(range(layer, first, -1), start=1):
                link = packed(c.links[at]["sender"], c.links[at]["linked"])
                (found,) = c.ring(
                    f"hop{name}_{hop}",
                    *writing,
                    link,
                    ADDRESS + 1,
                    [Signal(head[:ADDRESS], ADDRESS, head.time)],
                )
                moved, stopped = (
                    packed(found[:ADDRESS], f"4'd{at - 1 - first}", "1'b1"),
                    packed(head[:-1], "1'b0"),
                )
                step = f"{head[-1:]} && {found[-1:]} ? {moved} : {stopped}"
                head = (net.wire if hop % HOPS_A_CYCLE else net.register)(
                    f"walk{name}_{hop}", 10, head.time, step, 7
                )
            head = net.at(head, end)
            reasons = [str(net.at(one, end)) for one in joined] + [
                f"{head[ADDRESS:-1]} != 4'd{layer - first}"
            ]
            slot = f"{head[:4]} - {net.at(c.frame['base'], end)[:4]}"
            named = f"{net.at(c.own_valid[layer], end)} && ({' || '.join(reasons)})"
            label = f"{named} ? {packed(slot, head[ADDRESS:-2], TRUE)} : 8'd0"
            c.labels[layer].append(net.wire(f"label{name}", 8, end, label, 7))
    return end


def send(c: Wiring, time: int, latency: int) -> None:
    net, records = c.net, []
    for layer in c.layers:
        net.comment(f"Layer {layer}: its part of the output word.")
        word = net.wire(f"word{layer}", WORD_BITS, 1, c.own[layer][-WORD_BITS:])
        hit = f"{net.at(c.own_valid[layer], time)} ? {packed(net.at(word, time), TRUE)} : 0"
        kept = net.wire(f"kept_hit{layer}", WORD_BITS + 1, time, hit, WORD_BITS)
        logit: object = "8'd0"
        if layer in c.links:
            link = net.at(c.links[layer]["logit"], time)
            logit = packed(link, f"{{{8 - link.bits}{{{link[-1:]}}}}}")
        records += [
            kept[:-1],
            "1'b0",
            kept[-1:],
            net.at(c.overflow[layer], time),
            *[*c.labels[layer], "8'd0"][:2],
            logit,
        ]
    net.comment("Every word of output had its place in this queue reserved when its word of input came.")
    flagged = f"|{packed(*(net.at(one, time) for one in c.overflow.values()))}"
    depth_bits, live_bits = max(latency.bit_length(), 5), len(c.layers) * 22
    net.instance(
        "trackfpga_queue",
        "queue",
        {"WIDTH": len(c.layers) * LABEL_RECORD + 2, "DEPTH_BITS": depth_bits},
        live_bits * (8 / 7 * 2 ** (depth_bits - 6) + (depth_bits > 6)),
        reset="reset",
        room="room",
        reserve="reserve",
        write=c.slot_at(time)[0],
        written=packed(*records, flagged, net.at(c.frame["last"], time)),
        valid="m_labels_tvalid",
        ready="m_labels_tready",
        head=packed("m_labels_tdata", "m_labels_tuser", "m_labels_tlast"),
    )
