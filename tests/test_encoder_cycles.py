"""The encoder kernel's cycles, multipliers and ports, against what its compiled C++ does."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from trackfpga import estimate, load_model, write_project
from trackfpga.methods.transformer.hls.layout import PASS_DEPTH, TRANSFER_DEPTH, Products, layout_of

PROBES = Path(__file__).with_name("kernel_probes.h")
MAIN = """
int main(int, char **argv) {
    static Bytes bytes[WEIGHT_BYTES + MAX_HITS * WIDTH];
    static Word words[CONSTANT_WORDS];
    for (Word &word : words) word.items[0] = 1;
    int status;
    encoder(bytes, words, bytes, bytes, -1, 1, &status);
    probes::print();
    encoder(bytes, words, bytes, bytes, std::stoi(argv[1]), 0, &status);
    probes::print();
}
"""
PIPELINED_LOOP = re.compile(r"(for \(.*\{\n) *#pragma HLS PIPELINE II=1")
ACCESS = re.compile(
    r"(?<!_t )\b(states|work|keys|values|scores|weights|biases)\[(\w+)\]\[([^\]]+)\](\[[^\]]+\])( = )?"
)


def counted(model, folder, hits, edit=str):
    """Return the counts of loading the weights, and those of an event."""

    def touched(access):
        memory, bank, word, item, assigned = access.groups("")
        return f'{memory}[{bank}][probes::touch("{memory}", {bank}, {word}, {len(assigned)})]{item}{assigned}'

    write_project(model, "hls", folder / "hls")
    firmware = folder / "hls/encoder/firmware"
    source = ACCESS.sub(touched, edit((firmware / "encoder.cpp").read_text()))
    source = PIPELINED_LOOP.sub(r"probes::loop(); \1 probes::trip();", source)
    source = source.replace("return lowest<A>(a) *", "probes::product(A, B); return lowest<A>(a) *")
    (firmware / "probed.cpp").write_text(source + MAIN)
    subprocess.run(["g++", "-O1", "-include", PROBES, "probed.cpp", "-o", "probed"], cwd=firmware, check=True)
    lines = subprocess.run([firmware / "probed", str(hits)], capture_output=True, check=True).stdout
    return [json.loads(line) for line in lines.splitlines()]


def kernel(**keys):
    return load_model("redvid-encreg").with_settings({f"hardware.kernel.{key}": keys[key] for key in keys})


@pytest.mark.parametrize(
    "keys",
    [
        {"layers": [1, 1], "max_hits": 130},
        {"layers": [2, 3], "max_hits": 53, "tile": 5, "lanes": 7},
        pytest.param({"layers": [1, 6]}, marks=pytest.mark.slow),
    ],
)
def test_the_figures_are_those_of_the_loops_that_run(keys, tmp_path):
    model = kernel(**keys)
    figures = estimate(model)
    layout = layout_of(model.segments[0].network.shape, model.design.hardware)
    loading, event = counted(model, tmp_path, layout.max_hits)
    assert figures["kernel"]["load_cycles"] == loading["trips"] + loading["loops"] * TRANSFER_DEPTH
    depths = (event["loops"] - 2) * PASS_DEPTH + 2 * TRANSFER_DEPTH
    assert figures["latency_cycles"] == figures["interval_cycles"] == event["trips"] + depths
    assert event["products"] == {"{}, {}".format(*own.bits): own.number for own in layout.products.values()}
    assert (event["words_a_port"], event["other_hazards"]) == (1, 0) and event["nearest_score"] >= layout.tile


def test_the_probes_see_a_second_port_and_a_false_independence(tmp_path):
    def edit(text):
        return text.replace("keys[lane][step]", "keys[0][lane]").replace("work[0][coming]", "work[0][0]")

    _, event = counted(kernel(layers=[1, 1], max_hits=40, lanes=2), tmp_path, 40, edit)
    assert event["words_a_port"] == 2 and event["other_hazards"] > 0


@pytest.mark.parametrize(
    ("key", "value", "lanes"),
    [("part", "zcu102", 16), ("part", "zcu104", 8), ("kernel.tile", 8, 8), ("kernel.budget", 0.07, 8)],
)
def test_lanes_are_halved_until_all_layers_fit(key, value, lanes):
    model = load_model("redvid-encreg").with_settings({f"hardware.{key}": value})
    figures = estimate(model)["kernel"]
    assert (figures["lanes"], figures["chip_layers"]) == (lanes, [1, 6])
    assert (
        figures["dsp_share"] <= 1 and figures["memory"]["bram_share"] <= model.design.hardware.kernel.budget
    )


def test_a_wide_multiplier_takes_several_dsps():
    assert [Products(1, bits).dsps((27, 18)) for bits in ((27, 18), (28, 8), (22, 22), (42, 22))] == [
        1,
        2,
        2,
        3,
    ]
    assert Products(5, (27, 8)).dsps((25, 18)) == 10


@pytest.mark.parametrize(("name", "most"), [("redvid-encreg", 45_000), ("redvid-helical", 20_000)])
def test_a_shipped_kernel_has_all_layers_and_fits_its_board(name, most):
    model = load_model(name).with_settings({"hardware.kernel.max_hits": 450})
    figures = estimate(model)
    assert figures["kernel"]["chip_layers"] == [1, model.design.transformer.layers]
    assert figures["latency_cycles"] <= most and figures["dsp"] <= 2520 and figures["bram"] <= 912
    assert {figures["evidence"][key] for key in ("latency_cycles", "dsp", "bram")} == {"model"}
