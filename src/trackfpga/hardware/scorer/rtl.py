"""The perceptron in Verilog."""

from collections.abc import Sequence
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
from trackfpga.nn.formats import Format
from trackfpga.nn.perceptron.fixed import FEATURE, FixedPerceptron


def field_map(
    name: str, features: Sequence[str], fixed: FixedPerceptron, lanes: int, threshold: float
) -> FieldMap:
    limit = 1 << FEATURE.bits - 1
    meaning = f"from {-limit} to {limit - 1}"
    fields = tuple(Field(one, 8, meaning, signed=True, value_bits=FEATURE.bits) for one in features)
    streams = (
        Stream(name=f"s_{name}", lanes=lanes, fields=fields, keep=True),
        score_stream(lanes, fixed.logit),
    )
    constants = {"logit_cut": fixed.logit_cut(threshold), "model_id": fixed.checksum}
    return FieldMap(core=name, streams=streams, constants=constants)


@lru_cache(maxsize=8)
def network_lane(name: str, fixed: FixedPerceptron, dsp: bool, deep: bool, weights: Format | None) -> Lane:
    require_circuit_size(fixed.products)
    circuit = Circuit(dsp, deep, weights)
    wires = [circuit.input(number) for number in fixed.layers[0][1]]
    for layer, inputs in fixed.layers:
        wires = loadable.layer(circuit, wires, layer, inputs)
    comment = "One lane of the network, from a row of features to its logit."
    return circuit.lane(f"{name}_network_lane", comment, wires, fixed.logit.bits)


class Scorer(Pipeline):
    """Scores a row in each lane, every cycle. README.md describes the ports.

    The lanes never stall: a word starts only when there is room for its result.
    """

    def __init__(self, fixed: FixedPerceptron, fields: FieldMap, hardware: Hardware) -> None:
        super().__init__(fields)
        weights = loadable.weight_format(hardware.interface)
        self.network = network_lane(fields.core, fixed, hardware.dsp, hardware.is_deep, weights)
        rows = self.axi(fields.streams[0])
        logits = [
            self.lane(f"logit{lane}", self.network, [feature[: FEATURE.bits] for feature in record])
            for lane, record in enumerate(rows.records)
        ]
        self.latency = logits[0].cycle + FIFO_CYCLES
        self.depth_bits = address_bits(self.latency + hardware.is_deep)
        self.packets_in_flight = self.latency
        take = self.wire("take", rows.tvalid & rows.tready)
        last = self.wire("last", rows.tlast)
        keep = self.wire("keep", rows.keep)
        room = self.send_scores(take, last, keep, logits, self.depth_bits, hardware.is_deep)
        self.m.d.comb += rows.tready.eq(room)


def stream_rows(
    bench: Bench,
    features: np.ndarray,
    logits: np.ndarray,
    stall_percent: int = STALL_PERCENT,
    packet_words: int = 16,
) -> Streamed:
    """Send rows in packets of so many words, and expect `logits`."""
    rows = bench.field_map.streams[0]
    counts = np.bincount(np.arange(len(features)) // (packet_words * rows.lanes))
    return bench.run(
        [rows.packets(features, counts)],
        score_words(bench.field_map, logits, counts),
        lambda word, lane: f"row {word * rows.lanes + lane + 1}",
        stall_percent,
    )
