import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trackfpga import InputError, load_model, quantize_network
from trackfpga.config import Quantization
from trackfpga.core.graphs import Capacity
from trackfpga.methods.interaction import calibration
from trackfpga.methods.interaction.vectors import corner_graphs
from trackfpga.nn.formats import Format

formats = st.builds(
    Format,
    bits=st.integers(2, 20),
    fraction=st.integers(-4, 20),
    signed=st.booleans(),
    rounds=st.booleans(),
    saturates=st.booleans(),
)


def exactly(value, number):
    """Bring a fraction into a format by the definition, in unbounded integers."""
    steps = math.floor(value * Fraction(2) ** number.fraction + (Fraction(1, 2) if number.rounds else 0))
    low = -(2 ** (number.bits - 1)) if number.signed else 0
    if number.saturates:
        return min(max(steps, low), low + 2**number.bits - 1)
    return (steps - low) % 2**number.bits + low


def worth(integers, number):
    return [int(integer) / Fraction(2) ** number.fraction for integer in integers]


def layers_of(fixed, block):
    return [layer for name, layer in fixed.layers.items() if name.startswith(block)]


def reference_logits(fixed, graphs):
    def mlp(block, row):
        for layer in layers_of(fixed, block):
            sums = [
                sum(w * x for w, x in zip(worth(weights, layer.weight_format), row, strict=True)) + bias
                for weights, bias in zip(layer.weights, worth(layer.biases, layer.bias_format), strict=True)
            ]
            row = worth([exactly(total, layer.output) for total in sums], layer.output)
            row = [max(x, 0) for x in row] if layer.relu else row
        return row

    nodes, pairs = [worth(row, fixed.nodes) for row in graphs.nodes], graphs.edge_index.T
    messages = [
        mlp("edge_block", nodes[r] + nodes[s] + worth(edge, fixed.edges))
        for (s, r), edge in zip(pairs, graphs.edges, strict=True)
    ]
    updated = []
    for place, node in enumerate(nodes):
        arriving = [message for message, (_, r) in zip(messages, pairs, strict=True) if r == place]
        sums = [exactly(sum(message[f] for message in arriving), fixed.formats["sums"]) for f in range(2)]
        updated.append(mlp("node_block", node + worth(sums, fixed.formats["sums"])))
    logits = [
        mlp("output_block", updated[r] + updated[s] + m) for (s, r), m in zip(pairs, messages, strict=True)
    ]
    return [exactly(logit, fixed.logit) for (logit,) in logits]


@pytest.fixture(scope="module")
def segment():
    return load_model("panda-thesis").segments[1]


@pytest.fixture(scope="module")
def graphs(hits):
    return load_model("panda-thesis").graphs(hits)[1]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(formats, st.integers(-(2**30), 2**30), st.integers(0, 24))
def test_casting_and_encoding_follow_the_definition(number, integer, fraction):
    expected = exactly(Fraction(integer, 2**fraction), number)
    assert number.cast(np.array([integer]), fraction)[0] == expected
    assert number.encode(np.array([integer / 2**fraction]))[0] == expected


@pytest.mark.parametrize(
    "precision", [None, "ap_fixed<10,4>", "ap_fixed<8,3,AP_RND,AP_SAT>", "ap_fixed<24,8>"]
)
def test_extreme_graphs_equal_unbounded_integers(segment, graphs, precision):
    fixed = segment.integers
    if precision:
        fixed = quantize_network(segment.network, segment.scaling, graphs, Quantization(precision=precision))
    corners = corner_graphs(fixed, Capacity(6, 20))
    assert fixed.run(corners.nodes, corners.edge_index, corners.edges).tolist() == reference_logits(
        fixed, corners
    )


def test_calibration_keeps_its_tolerance_and_spends_fewer_bits_on_a_looser_one(segment, graphs):
    floating, bits = segment.network.scores(graphs, segment.scaling), []
    for tolerance in (0.002, 0.03):
        fixed = quantize_network(segment.network, segment.scaling, graphs, Quantization(tolerance=tolerance))
        assert np.abs(fixed.to_scores(fixed.logits(graphs)) - floating).mean() <= tolerance * 1.001
        bits.append(
            sum(layer.weight_format.bits + layer.output.bits for layer in layers_of(fixed, "edge_block"))
        )
    assert bits[1] < bits[0]
    with pytest.raises(InputError, match="Raise it"):
        quantize_network(segment.network, segment.scaling, graphs.head(5), Quantization(tolerance=1e-12))


def test_a_type_that_would_wrap_gets_a_warning(segment, graphs, monkeypatch):
    monkeypatch.setattr(calibration.log, "warning", (warnings := []).append)
    for precision in ("ap_fixed<8,2>", "ap_fixed<8,2,AP_TRN,AP_SAT>", "ap_fixed<24,12>"):
        quantize_network(segment.network, segment.scaling, graphs, Quantization(precision=precision))
    assert len(warnings) == 1 and "wrap around in ap_fixed<8,2>." in warnings[0]


def test_scores_rise_with_every_logit_and_the_cut_agrees(segment):
    fixed = segment.integers
    logits = np.arange(fixed.logit.low, fixed.logit.high + 1)
    scores = fixed.to_scores(logits)
    assert (np.diff(scores) > 0).all()
    for threshold in (1e-9, 0.1, 0.5, 0.653, 1 - 1e-9):
        np.testing.assert_array_equal(logits >= fixed.logit_cut(threshold), scores >= threshold)


def test_a_stored_model_gives_the_same_integers(segment, graphs):
    back = type(segment.integers).model_validate_json(segment.integers.model_dump_json())
    np.testing.assert_array_equal(back.logits(graphs), segment.integers.logits(graphs))
