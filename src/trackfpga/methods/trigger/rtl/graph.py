"""From words to hits in slots, and on to edges, as in `graphs/frames.py`."""

from trackfpga.methods.trigger import graphs as frames
from trackfpga.methods.trigger.graphs import ANGLE_BITS, ISO_BITS, OFFSET_BITS, TUBE_BITS, WORD_BITS, lanes_of
from trackfpga.methods.trigger.network import COARSE_ANGLE_SHIFT
from trackfpga.methods.trigger.rtl.netlist import Signal, packed
from trackfpga.methods.trigger.rtl.wiring import ADDRESS, Edge, Wiring
from trackfpga.methods.trigger.rtl.words import HIT_RECORD


def take_hits(c: Wiring) -> None:
    net, slots = c.net, c.frames.slots
    net.comment("Frame the events.")
    early = {
        name: net.wire(name, bits, 0)
        for name, bits in (
            ("room", 1),
            ("reserve", 1),
            ("present", 1),
            ("closing", 1),
            ("word", WORD_BITS),
            ("filling", ADDRESS),
        )
    }
    widths = {
        "valid": 1,
        "last": 1,
        "slot": 4,
        "base": ADDRESS,
        "address": ADDRESS,
        "last_address": ADDRESS,
    }
    c.frame = {name: net.wire(name, bits, 0) for name, bits in widths.items()}
    stream = {name: f"s_hits_{name}" for name in ("tvalid", "tlast", "tready")}
    net.instance(
        "trackfpga_framer",
        "framer",
        {"SLOTS": slots, "DECODING": c.decoding},
        70,
        reset="reset",
        **stream,
        **early,
        **c.frame,
    )
    c.starting = net.wire("starting", 1, 0, "slot == 0")
    c.addresses = net.register(
        "addresses", slots * ADDRESS, 0, packed(*(f"base + 5'd{n}" for n in range(slots))), 3 * slots
    )
    for place, layer in enumerate(c.layers):
        net.comment(f"Layer {layer}: decode its hits, and give them slots.")
        raw = net.wire(f"raw{layer}", HIT_RECORD, 0, f"s_hits_tdata[{place * HIT_RECORD}+:{HIT_RECORD}]")
        angle = c.lane("angle", layer, f"decoded{layer}", 0, ANGLE_BITS, raw[:TUBE_BITS])
        angle, hit = (
            net.register(f"placed{layer}", ANGLE_BITS, angle.time, angle.name),
            net.at(raw, c.decoding),
        )
        drift = hit[TUBE_BITS : TUBE_BITS + ISO_BITS]
        results = {
            name: net.wire(f"{name}{layer}", bits, 0)
            for name, bits in (("keep", 1), ("filled", 4), ("hits", 4), ("overflow", 1))
        }
        given = {
            "present": "present",
            "closing": "closing",
            "late": "&word",
            "valid": hit[-1:],
            "tube": hit[:TUBE_BITS],
            "drift": drift,
        }
        parameters = {"SLOTS": slots, "HITS_A_TUBE": c.frames.hits_a_tube}
        net.instance("trackfpga_slots", f"slots{layer}", parameters, 30, reset="reset", **given, **results)
        c.hits[layer], c.overflow[layer] = results["hits"], results["overflow"]
        address = net.wire(f"place{layer}", ADDRESS, 0, f"filling + {{1'b0, filled{layer}}}", ADDRESS)
        c.incoming[layer] = results["keep"], address, packed(angle, drift), ANGLE_BITS + ISO_BITS
        record = packed(angle, drift, early["word"]), ANGLE_BITS + ISO_BITS + WORD_BITS
        (found,) = c.ring(f"kept{layer}", results["keep"], address, *record, [c.frame["address"]])
        c.own[layer] = own = net.register(f"own{layer}", found.bits, 0, found.name)
        c.own_valid[layer] = net.register(f"hit{layer}", 1, 0, f"valid && slot < hits{layer}", 2)
        c.iso[layer] = net.wire(f"iso{layer}", ISO_BITS, 1, own[ANGLE_BITS : ANGLE_BITS + ISO_BITS])
        c.angle[layer] = net.wire(
            f"angle{layer}", ANGLE_BITS - COARSE_ANGLE_SHIFT, 1, own[COARSE_ANGLE_SHIFT:ANGLE_BITS]
        )


def build_edges(c: Wiring, layer: int, heading: int) -> list[Edge]:
    net, slots, there, lanes = (
        c.net,
        c.frames.slots,
        layer + heading,
        lanes_of(c.frames, layer, heading),
    )
    if not lanes:
        return []
    net.comment(f"Layer {layer}: build edges to layer {there}.")
    name, coarse = f"{layer}to{there}", slice(frames.MIDPOINT_SHIFT, ANGLE_BITS)
    found, chosen = net.wire(f"found{name}", lanes, 2), net.wire(f"chosen{name}", lanes * ADDRESS, 2)
    net.instance(
        "trackfpga_nearest",
        f"nearest{name}",
        {"SLOTS": slots, "LANES": lanes, "BITS": ANGLE_BITS - frames.MIDPOINT_SHIFT},
        (10 + 18 * (slots - lanes) + lanes) if slots > lanes else lanes,
        keep=f"keep{there}",
        filled=f"filled{there}",
        angle=Signal(f"placed{there}", ANGLE_BITS, 0)[coarse],
        starting=c.starting,
        hits=net.at(c.hits[there], 1),
        addresses=c.addresses,
        own_valid=c.own_valid[layer],
        own_angle=c.own[layer][coarse],
        valid=found,
        chosen=chosen,
    )
    others = [
        net.wire(f"other{name}_{k}", ADDRESS, 2, chosen[k * ADDRESS : (k + 1) * ADDRESS])
        for k in range(lanes)
    ]
    own, shift, edges = net.at(c.own[layer], 2), frames.OFFSET_SHIFTS[max(layer, there)], []
    for k, hit in enumerate(c.ring(f"seen{name}", *c.incoming[there], others)):
        a, b = (packed(end[:ANGLE_BITS], end[ANGLE_BITS - 1 : ANGLE_BITS]) for end in (hit, own))
        gap = net.register(f"gap{name}_{k}", ANGLE_BITS + 1, 2, f"{a} - {b}", ANGLE_BITS + 1)
        top = gap[shift + OFFSET_BITS - 1 :]
        valid = net.wire(f"edge{name}_{k}", 1, 3, f"{net.at(found, 3)[k : k + 1]} && (&{top} || ~|{top})", 2)
        offset = net.wire(f"offset{name}_{k}", OFFSET_BITS, 3, gap[shift : shift + OFFSET_BITS])
        edges.append(
            Edge(valid, others[k], offset, net.register(f"iso{name}_{k}", ISO_BITS, 2, hit[ANGLE_BITS:]))
        )
    return edges
