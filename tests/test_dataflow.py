"""A dataflow graph's NumPy reading against plain Python, and its Verilog against that."""

import subprocess

import numpy as np
import pytest

from trackfpga.hardware.dataflow import arithmetic as a
from trackfpga.hardware.dataflow.evaluation import Run, Steps, evaluate
from trackfpga.hardware.dataflow.graph import Graph, delayed, registered
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.hardware.dataflow.queues import merge, wait
from trackfpga.hardware.dataflow.state import Region, history, read, setting, write_port
from trackfpga.hardware.dataflow.verilog import to_verilog

CYCLES = 600
SQUARES = np.arange(128) ** 2 - 900
OPERATIONS = {
    "sum": (lambda x, y: x + y - 3, lambda x, y: x + y - 3),
    "product": (lambda x, y: x * y >> 3, lambda x, y: x * y // 8),
    "less": (lambda x, y: x < y, lambda x, y: x < y),
    "wrapped": (lambda x, y: (x - y).wrapped(5), lambda x, y: (x - y + 16) % 32 - 16),
    "bits": (lambda x, y: x[2:9] ^ ~y, lambda x, y: (x // 4 % 128) ^ (127 - y)),
    "clipped": (lambda x, y: a.saturated(x, 6, signed=True), lambda x, y: max(-32, min(31, x))),
    "rectified": (lambda x, y: a.saturated(x, 6), lambda x, y: max(0, min(63, x))),
    "size": (lambda x, y: a.magnitude(x), lambda x, y: max(x, -x - 1)),
    "looked_up": (lambda x, y: a.table(y, SQUARES), lambda x, y: y * y - 900),
    "shifted": (
        lambda x, y: a.shifted_down(a.packed([y, x]), y[:3], 6),
        lambda x, y: (x * 128 + y >> y % 8) % 64,
    ),
    "ones": (lambda x, y: a.count([y[n] for n in range(7)]), lambda x, y: y.bit_count()),
    "turned": (
        lambda x, y: a.rotated([x + n for n in range(8)], y[:3])[2],
        lambda x, y: x + (y + 2) % 8,
    ),
}


def inputs_of(graph, name):
    rows = graph.rows(name)
    return rows, graph.input(f"{name}_x", -256, 255, rows), graph.input(f"{name}_y", 0, 127, rows)


def random_rows(rng, share):
    cycles = np.flatnonzero(rng.random(CYCLES - 200) < share)
    return cycles, rng.integers(-256, 256, len(cycles)), rng.integers(0, 128, len(cycles))


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_equals_plain_integers_and_keeps_to_its_range(name):
    built, plain = OPERATIONS[name]
    rows, x, y = inputs_of(graph := Graph("one"), "row")
    cycles, xs, ys = random_rows(np.random.default_rng(0), 1)
    (values,) = evaluate(graph, Run({rows: cycles}), {x: xs, y: ys}, [result := built(x, y)])
    assert values.tolist() == list(map(plain, xs.tolist(), ys.tolist()))
    assert result.low <= values.min() and values.max() <= result.high


@pytest.mark.parametrize("factors", [(1, -2), (0.3337, 17.41), (-0.001, 0.75), (-3.7, -1e-9)])
def test_a_linear_sum_is_near_the_real_one(factors):
    rows, x, y = inputs_of(graph := Graph("one"), "row")
    cycles, xs, ys = random_rows(np.random.default_rng(0), 1)
    result = a.linear(zip((x, y), factors, strict=True), 2.5)
    error = evaluate(graph, Run({rows: cycles}), {x: xs, y: ys}, [result])[0] - (
        factors @ np.array([xs, ys]) + 2.5
    )
    assert np.abs(error).max() < 1.7 and abs(error.mean()) < 0.6


def test_wires_of_two_pipelines_do_not_mix():
    graph = Graph("two")
    with pytest.raises(ValueError, match="one pipeline"):
        inputs_of(graph, "a")[1] + inputs_of(graph, "b")[1]


def test_a_merge_keeps_order_prefers_its_first_source_and_flags_what_it_drops():
    graph = Graph("two")
    (first, x, _), (second, other, _) = inputs_of(graph, "a"), inputs_of(graph, "b")
    clear = graph.input("clear", 0, 1)
    merged = merge([(first.valid, [x]), (second.valid, [other])], 2, clear, "merged")
    run = Run({first: np.arange(4), second: np.arange(4)})
    given = {x: np.arange(4), other: np.arange(10, 14), clear: Steps(np.arange(0), np.arange(0))}
    passed, *dropped = evaluate(graph, run, given, [*merged.fields, *merged.dropped])
    assert passed.tolist() == [0, 1, 2, 3, 10, 11]
    assert [own.tolist() for own in dropped] == [[0, 0, 0, 0], [0, 0, 1, 1]]
    assert run.cycles(merged.fields[0]).tolist() == [2, 3, 4, 5, 6, 7]


@lane
def scaled(x, y, factor, port):
    """A lane with a setting and a memory."""
    return [x * factor + read(port, Region(32, slice(0, 7)), y[:4])]


def every_kind_of_node():
    graph = Graph("sample", prefix="sample")
    (bus, data, address), (first, x, y), (second, u, v) = (inputs_of(graph, name) for name in "wab")
    port = write_port(bus.valid, address, data[:9], 1)
    waited, _ = wait(first.valid & ~y[0], [x, y], setting(port, 1, 4), "waited")
    sources = [(second.valid, [u, v]), (waited[0].rows.valid, waited), (first.valid & y[0], [x, y])]
    merged = merge(sources, 4, graph.input("clear", 0, 1), "merged")
    p, q = merged.fields
    results = {name: built(p, q) for name, (built, _) in OPERATIONS.items()}
    results["in_lane"] = scaled(p, q, setting(port, 2, 6, signed=True), port)[0]
    results["banked"] = read(port, Region(65, slice(1, 9), bank_bits=1), q[:5], block=True)
    results["earlier"] = history(second.valid & v[1], [u], 3, [p])[0][2][0]
    results["long_ago"] = delayed(p, 70) + delayed(q, 9) + delayed(q[:2], 40)
    end = registered(list(results.values()))
    graph.outputs = {name: delayed(wire, end) for name, wire in ({"valid": p.rows.valid} | results).items()}
    return graph


def test_the_verilog_equals_the_numpy_reading_in_every_cycle(tmp_path, program):
    graph, rng = every_kind_of_node(), np.random.default_rng(1)
    run, given = Run({}), {graph.inputs["clear"]: Steps(np.array([200, 203]), np.array([1, 0]))}
    stimulus = {name: np.zeros(CYCLES, int) for name in graph.inputs}
    stimulus["clear"][201:204] = 1
    for name, share in (("w", 0.8), ("a", 0.6), ("b", 0.55)):
        cycles, xs, ys = random_rows(rng, share)
        ys = np.where(rng.random(len(ys)) < 0.05, ys % 2 + 1, ys) if name == "w" else ys  # the settings
        run.entries[graph.inputs[f"{name}_valid"].rows] = cycles
        given |= {graph.inputs[f"{name}_x"]: xs, graph.inputs[f"{name}_y"]: ys}
        for part, values in (("valid", 1), ("x", xs), ("y", ys)):
            stimulus[f"{name}_{part}"][cycles] = values
    valid, *outputs = graph.outputs.values()
    values = evaluate(graph, run, given, outputs)
    expected = np.column_stack(
        [run.cycles(valid), *(own % 2**w.width for own, w in zip(values, outputs, strict=True))]
    )

    wires = graph.inputs | graph.outputs
    lines = ["module bench; reg clk = 0;"]
    lines += [
        f"{'reg' if name in stimulus else 'wire'} [{w.width - 1}:0] {name};" for name, w in wires.items()
    ]
    lines += [f"sample dut (clk, {', '.join(wires)});", "initial begin"]
    for cycle in range(CYCLES):
        lines += [f"{name} = {own[cycle]};" for name, own in stimulus.items()]
        shown = ', " ", '.join(list(graph.outputs)[1:])
        lines.append(f'#1 if (valid !== 0) $display("{cycle} ", {shown}); clk = 1; #1 clk = 0;')
    (tmp_path / "all.v").write_text("\n".join([*to_verilog(graph), *lines, "end endmodule"]))
    subprocess.run([program("iverilog"), "-g2012", "all.v"], cwd=tmp_path, check=True)
    printed = subprocess.run(
        [program("vvp"), "a.out"], cwd=tmp_path, check=True, capture_output=True, text=True
    )
    assert [list(map(int, line.split())) for line in printed.stdout.splitlines()] == expected.tolist()
    assert 300 < len(expected) < stimulus["a_valid"].sum() + stimulus["b_valid"].sum()
