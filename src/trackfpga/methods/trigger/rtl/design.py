"""The whole trigger. All layers work side by side, each on one of its hits a cycle, and nothing stalls.

A hit's neighbour may lie in any slot, so a phase that reads its neighbours' results starts `slots` cycles
after the one that writes them.
"""

from trackfpga.hardware.rtl.project import TRIGGER
from trackfpga.methods.interaction.rtl.layout import Port
from trackfpga.methods.trigger import graphs as frames
from trackfpga.methods.trigger.fixed import FixedTrigger as FixedLayered
from trackfpga.methods.trigger.rtl import graph, network, tracklets
from trackfpga.methods.trigger.rtl.lanes import module_name
from trackfpga.methods.trigger.rtl.wiring import Wiring
from trackfpga.methods.trigger.rtl.words import HIT_RECORD, LABEL_RECORD

EDGE_CYCLES, QUEUE_CYCLES = 3, 2


class Design(Wiring):
    name = TRIGGER

    def __init__(self, fixed: FixedLayered, threshold: float) -> None:
        super().__init__(fixed, threshold)
        graph.take_hits(self)
        time = EDGE_CYCLES
        for layer in self.layers:
            self.state[layer] = [self.net.at(self.iso[layer], time)]
            for heading in (frames.UPSTREAM, frames.DOWNSTREAM):
                self.edges[layer, heading] = graph.build_edges(self, layer, heading)
                self.others[layer, heading] = [edge.iso for edge in self.edges[layer, heading]]
        for number in range(len(fixed.shape.rounds)):
            time = network.pass_messages(self, number, time)
        time = tracklets.label(self, tracklets.match(self, time))
        # Of a full event, whose words take their time both to come in and to go out.
        self.latency = 2 * (self.frames.slots - 1) + self.decoding + 1 + time + QUEUE_CYCLES
        tracklets.send(self, time, self.latency)

    @property
    def ports(self) -> list[Port]:
        return [
            Port("s_hits_tdata", "input", len(self.layers) * HIT_RECORD),
            *(
                Port(f"s_hits_{name}", way)
                for name, way in (("tlast", "input"), ("tvalid", "input"), ("tready", "output"))
            ),
            Port("m_labels_tdata", "output", len(self.layers) * LABEL_RECORD),
            *(Port(f"m_labels_{name}", "output") for name in ("tuser", "tlast", "tvalid")),
            Port("m_labels_tready", "input"),
        ]

    @property
    def block_luts(self) -> dict[str, int]:
        """Estimates."""
        luts = {"memory_and_control": round(self.net.luts)}
        for block, modules in self.lanes.items():
            luts[f"{block}_lane"] = sum(
                lane.luts * self.net.instances[module_name(block, n)] for n, lane in modules.items()
            )
        return luts
