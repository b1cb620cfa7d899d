import re

import pytest

from trackfpga import InputError, verify, write_project
from trackfpga.hardware.core import cores_of
from trackfpga.methods.interaction.hls import project as hls

# Top directive, reuse factor, rows of the 20 edges at once, partition of the sums, clock.
TABLE = {
    1: ("PIPELINE II=1", 1, 20, "complete", 5),
    2: ("PIPELINE II=8", 8, 20, "complete", 5),
    3: ("PIPELINE II=16", 16, 20, "complete", 5),
    4: ("PIPELINE II=32", 32, 20, "complete", 5),
    5: ("PIPELINE II=16", 16, 20, None, 5),
    6: ("PIPELINE II=16", 16, 20, "block factor=2", 5),
    7: ("DATAFLOW", 16, 20, None, 5),
    8: ("DATAFLOW", 16, 16, "complete", 5),
    9: ("PIPELINE II=16", 16, 20, "block factor=2", 2),
}
FOR_PRAGMAS = "reuse_factor|parallel_rows|multiplier_limit"


def solution(model, number):
    sizes = {"hardware.max_nodes": 18, "hardware.max_edges": 20}
    return model.with_settings(sizes | {"hardware.hls.solution": number})


@pytest.fixture(scope="module")
def projects(small_model, tmp_path_factory):
    """For each solution, the text of the files that a tool reads."""
    texts = {}
    for number in TABLE:
        folder = tmp_path_factory.mktemp("solution")
        hls.write(list(cores_of(solution(small_model, number)).values()), folder)
        files = (path for path in folder.rglob("*") if path.suffix in (".cpp", ".h", ".tcl"))
        texts[number] = {path.relative_to(folder / "segment1").as_posix(): path.read_text() for path in files}
    return texts


def without_lines(pattern, text):
    return "\n".join(line for line in text.splitlines() if line.strip() and not re.search(pattern, line))


@pytest.mark.parametrize("number", TABLE)
def test_a_solution_has_the_directives_of_its_row(projects, number):
    top, constants = (projects[number][f"firmware/{name}"] for name in ("segment1.cpp", "parameters.h"))
    (reuse,) = set(re.findall(r"reuse_factor = (\d+)", constants))
    sums = re.search(r"variable=sums (.*) dim", top)
    assert TABLE[number] == (
        re.search(r"#pragma HLS (PIPELINE.*\S|DATAFLOW)", top)[1],
        int(reuse),
        max(map(int, re.findall(r"parallel_rows = (\d+)", constants))),
        sums and sums[1],
        float(re.search(r"set clock_period (.*)", projects[number]["project.tcl"])[1]),
    )


def test_the_nine_differ_but_only_in_what_the_compiler_ignores(projects):
    """So g++ makes the same program of all nine, and compiling one of each style stands for the rest."""

    def compiled(files):
        ignored = rf"#pragma HLS|static const unsigned ({FOR_PRAGMAS}) ="
        texts = {name: without_lines(ignored, text) for name, text in files.items() if ".tcl" not in name}
        return {name: re.sub(r"\blooped\b", "unrolled", text) for name, text in texts.items()}

    assert len({repr(sorted(files.items())) for files in projects.values()}) == 9
    code = compiled(projects[1])
    assert all(compiled(files) == code for files in projects.values())
    for name in ("nnet_graph.h", "nnet_dense_latency.h"):
        assert not re.search(FOR_PRAGMAS, code[f"firmware/nnet_utils/{name}"])


def test_a_solution_equals_the_integer_model(small_model, hits, tmp_path):
    """test_hls_project.py compiles a solution of the other style. With ids, the bench checks those too."""
    with_ids = solution(small_model, 8).with_settings({"hardware.interface.registers": True})
    write_project(with_ids, "hls", tmp_path, hits)
    assert verify(tmp_path)["compared"] >= 6 * 20


@pytest.mark.parametrize(
    "name",
    ["segment1.cpp", "nnet_utils/nnet_graph.h", "nnet_utils/nnet_mlp.h", "nnet_utils/nnet_dense_latency.h"],
)
def test_the_cpp_stays_in_the_synthesisable_subset(projects, name):
    code = without_lines(r"^\s*#", re.sub("//.*", "", projects[8][f"firmware/{name}"]))
    assert not re.search(r"\b(new|delete|\w*alloc|while|goto|virtual|throw|std::)\b", code)
    bounds = re.findall(r"for \((?:unsigned|int) (\w+) = 0; \1 < ([\w:]+); \1\+\+\)", code)
    assert len(bounds) == len(re.findall(r"\bfor\b", code))
    constants = re.findall(r"(\w+) = CONFIG_T::", " ".join(re.findall(r"const unsigned .*", code)))
    assert all("::n_" in bound or bound in constants for _, bound in bounds)
    # A function that names neither itself nor a later one cannot recurse.
    functions = re.findall(r"^void (\w+)\((.*?)^}", code, re.MULTILINE | re.DOTALL)
    assert functions
    for place, (_, body) in enumerate(functions):
        assert not any(re.search(rf"\b{later}\b", body) for later, _ in functions[place:])


@pytest.mark.parametrize("number", [1, 7])
def test_no_loop_is_both_pipelined_and_unrolled_whole(projects, number):
    """Vitis would drop its pipeline, and leave the loops within it rolled."""
    both = r"#pragma HLS UNROLL.*\n *#pragma HLS PIPELINE"
    for name in ("nnet_graph.h", "nnet_mlp.h"):
        text, in_part = (projects[own][f"firmware/nnet_utils/{name}"] for own in (number, 8))
        assert re.search(both, in_part) and not re.search(both, text)
        assert re.search(r"\) \{\n *#pragma HLS PIPELINE II=CONFIG_T::reuse_factor\nRows:", text)


def test_a_solution_or_a_key_of_the_padded_core_overrides_the_streaming_one(small_model):
    streaming = small_model.with_settings({"hardware.hls.style": "stream"})
    for key, value in {"solution": 6, "parallel_rows": 2}.items():
        first, second = (
            own.with_settings({f"hardware.hls.{key}": value}) for own in (streaming, small_model)
        )
        assert first.design.hardware.hls.directives == second.design.hardware.hls.directives


def test_a_key_that_the_solution_would_override_is_refused(small_model):
    with pytest.raises(InputError, match="`solution` sets `reuse_factor` itself"):
        solution(small_model, 6).with_settings({"hardware.hls.reuse_factor": 2})


def test_the_largest_array_may_be_partitioned(small_model, tmp_path):
    model = solution(small_model, 1).with_settings({"hardware.max_edges": 1000})
    hls.write(list(cores_of(model).values()), tmp_path)
    sizes = re.findall(r"\[(\d+)\*(\d+)\]", (tmp_path / "segment1/firmware/segment1.cpp").read_text())
    largest = max(int(rows) * int(width) for rows, width in sizes)
    assert f"set maximum_size {largest}\n" in (tmp_path / "segment1/project.tcl").read_text()
