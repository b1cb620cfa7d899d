"""TrackNN in Verilog."""

from functools import lru_cache

import numpy as np

from trackfpga.config import Hardware
from trackfpga.hardware.bench import STALL_PERCENT
from trackfpga.hardware.core import require_circuit_size
from trackfpga.hardware.rtl import loadable
from trackfpga.hardware.rtl.bench import Bench, Streamed
from trackfpga.hardware.rtl.blocks import address_bits
from trackfpga.hardware.rtl.circuit import Circuit, Lane
from trackfpga.hardware.rtl.pipeline import FIFO_CYCLES, Pipeline
from trackfpga.hardware.rtl.streams import Field, FieldMap, Stream, score_stream, score_words
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.graphs import FEATURE_BITS, FEATURES
from trackfpga.nn.formats import Format

NAME = "triplets"


def field_map(fixed: FixedTrackNN, lanes: int, threshold: float) -> FieldMap:
    limit = 1 << FEATURE_BITS - 1
    meaning = f"from {-limit} to {limit - 1}"
    fields = tuple(Field(name, 8, meaning, signed=True, value_bits=FEATURE_BITS) for name in FEATURES)
    streams = (
        Stream(name="s_triplets", lanes=lanes, fields=fields, keep=True),
        score_stream(lanes, fixed.logit),
    )
    constants = {"logit_cut": fixed.logit_cut(threshold), "model_id": fixed.checksum}
    return FieldMap(core=NAME, streams=streams, constants=constants)


@lru_cache(maxsize=8)
def network_lane(fixed: FixedTrackNN, dsp: bool, deep: bool, weights: Format | None) -> Lane:
    require_circuit_size(fixed.products)
    circuit = Circuit(dsp, deep, weights)
    wires = [circuit.input(number) for number in fixed.layers[0][1]]
    for layer, inputs in fixed.layers:
        wires = loadable.layer(circuit, wires, layer, inputs)
    comment = "One lane of the network, from a triplet's features to its logit."
    return circuit.lane(f"{NAME}_network_lane", comment, wires, fixed.logit.bits)


class TripletScorer(Pipeline):
    """Scores a triplet in each lane, every cycle. README.md describes the ports.

    The lanes never stall: a word starts only when there is room for its result.
    """

    def __init__(self, fixed: FixedTrackNN, fields: FieldMap, hardware: Hardware) -> None:
        super().__init__(fields)
        weights = loadable.weight_format(hardware.interface)
        self.network = network_lane(fixed, hardware.dsp, hardware.is_deep, weights)
        triplets = self.axi(fields.streams[0])
        logits = [
            self.lane(f"logit{lane}", self.network, [feature[:FEATURE_BITS] for feature in record])
            for lane, record in enumerate(triplets.records)
        ]
        self.latency = logits[0].cycle + FIFO_CYCLES
        self.depth_bits = address_bits(self.latency + hardware.is_deep)
        self.packets_in_flight = self.latency
        take = self.wire("take", triplets.tvalid & triplets.tready)
        last = self.wire("last", triplets.tlast)
        keep = self.wire("keep", triplets.keep)
        room = self.send_scores(take, last, keep, logits, self.depth_bits, hardware.is_deep)
        self.m.d.comb += triplets.tready.eq(room)


def stream_rows(
    bench: Bench,
    features: np.ndarray,
    logits: np.ndarray,
    stall_percent: int = STALL_PERCENT,
    packet_words: int = 16,
) -> Streamed:
    """Send triplets in packets of so many words, and expect `logits`."""
    triplets = bench.field_map.streams[0]
    counts = np.bincount(np.arange(len(features)) // (packet_words * triplets.lanes))
    return bench.run(
        [triplets.packets(features, counts)],
        score_words(bench.field_map, logits, counts),
        lambda word, lane: f"row {word * triplets.lanes + lane + 1}",
        stall_percent,
    )
