import ctypes
import json
import math
import re
import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from stand_ins import StandIns
from support import cli, simulated

from trackfpga import CheckError, InputError, estimate, load_model, predict, track, track_with_kernel

SETTINGS = {"hardware.kernel.layers": [2, 4], "hardware.kernel.tile": 5, "hardware.kernel.lanes": 7}
SETTINGS |= {"hardware.test_graphs": 2}
OPTIONS = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]


@pytest.fixture(scope="module")
def model():
    return load_model("redvid-encreg").with_settings(SETTINGS)


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    cli(
        "convert",
        "--model",
        "redvid-encreg",
        "--out",
        out := tmp_path_factory.mktemp("kernel") / "my run",
        *OPTIONS,
    )
    return out


@pytest.fixture
def copy(converted, tmp_path):
    return shutil.copytree(converted, tmp_path / "copy")


class Buffer(np.ndarray):
    """The kernel sees a copy of its own, as it does behind the processor's cache."""

    def flush(self):
        self.memory[...] = self

    def invalidate(self):
        self[...] = self.memory


def allocate(shape, dtype):
    buffer = np.zeros(shape, dtype).view(Buffer)
    buffer.memory = np.zeros(shape, dtype)
    buffer.device_address = buffer.memory.ctypes.data
    return buffer


class Registers:
    """The compiled kernel behind AXI4-Lite, with the offsets of its own directives."""

    def __init__(self, source, library):
        subprocess.run(["g++", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        found = re.findall(r"s_axilite port=(\w+) bundle=control offset=(\w+)", source.read_text())
        self.offsets, self.words, self.kernel = (
            {name: int(at, 16) for name, at in found},
            {0: 0},
            ctypes.CDLL(library).encoder,
        )

    def read(self, offset):
        return self.words[offset]

    def write(self, offset, value):
        assert 0 <= value < 2**32
        self.words[offset] = value
        if offset == 0 and value & 1:
            at, status = self.offsets, ctypes.c_int()
            names = "weight_data", "constant_data", "states_in", "states_out"
            pointers = [
                ctypes.c_void_p(self.words[at[name]] | self.words[at[name] + 4] << 32) for name in names
            ]
            self.kernel(*pointers, self.words[at["hits"]], self.words[at["load"]], ctypes.byref(status))
            self.words |= {at["status"]: status.value, 0: 2}


@pytest.mark.parametrize(
    "settings", [SETTINGS, {}, {"hardware.kernel.lanes": 1, "hardware.kernel.layers": [6, 6]}]
)
def test_host_slice_kernel_and_host_slice_equal_the_integer_model(settings):
    model = load_model("redvid-encreg").with_settings(settings)
    hits = simulated(model, 3)
    for job in (predict, track):
        pd.testing.assert_frame_equal(job(model, hits, "hls"), job(model, hits, "fixed"), check_exact=True)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("firmware/encoder.cpp", "lane < hits && below", "lane <= hits && below"),
        ("tb_data/constants.csv", "\n", "\n1"),
        ("firmware/encoder.cpp", "hits > MAX_HITS", "false"),
    ],
)
def test_a_planted_fault_fails(copy, file, old, new):
    path = copy / "hls/encoder" / file
    path.write_text(path.read_text().replace(old, new, 1))
    cli("verify", copy, status=1)


def test_the_memory_figure_counts_every_array_of_the_source_and_none_is_hits_by_hits(tmp_path):
    cli(
        "synth",
        "--model",
        "redvid-encreg",
        "--out",
        tmp_path,
        "--set",
        "hardware.test_graphs=1",
        "--set",
        "hardware.kernel.layers=[1, 1]",
    )
    synth, source = (
        json.loads((tmp_path / "synth.json").read_text()),
        (tmp_path / "hls/encoder/firmware/encoder.cpp").read_text(),
    )
    arrays = re.findall(r"^static int(\d+)_t \w+((?:\[\d+\])+);", source, re.MULTILINE)
    bits = sum(int(width) * math.prod(map(int, re.findall(r"\d+", sizes))) for width, sizes in arrays)
    layer = synth["kernel"]["memory_of_one_layer"]
    assert (layer["bits"], layer["hits"]) == (bits, 450) and "[MAX_HITS]" not in source
    assert bits <= synth["bram"] * 36 * 1024 + layer["lutram"] * 64
    assert synth["bram"] / 912 == layer["bram_share"] <= 0.15
    assert synth["evidence"]["bram"] == "model" and synth["lut"] is None


def test_a_budget_takes_the_most_layers_that_fit():
    model = load_model("redvid-encreg")
    model = model.with_settings({"hardware.kernel.lanes": 1})
    for count in (1, 4, 6):
        needed = estimate(model.with_settings({"hardware.kernel.layers": [1, count]}))["kernel"]["memory"][
            "bram_share"
        ]
        assert estimate(model.with_settings({"hardware.kernel.budget": needed}))["kernel"]["chip_layers"] == [
            1,
            count,
        ]
    for key, value, message in (
        ("budget", 0.001, "One layer at 450 hits takes"),
        ("layers", [5, 7], "has layers 1 to 6"),
    ):
        with pytest.raises(InputError, match=message):
            estimate(model.with_settings({f"hardware.kernel.{key}": value}))


def test_the_pynq_driver_runs_the_compiled_kernel_through_its_registers(
    model, converted, tmp_path, monkeypatch
):
    registers = Registers(converted / "hls/encoder/firmware/encoder.cpp", tmp_path / "kernel.so")
    pynq = SimpleNamespace(allocate=allocate, Overlay=lambda path: SimpleNamespace(encoder=registers))
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    driver = runpy.run_path(str(converted / "hls/board/driver.py"))
    kernel, hits = driver["EncoderKernel"]("encoder.bit"), simulated(model, 2)
    assert driver["mismatches"](kernel) == 0
    pd.testing.assert_frame_equal(track_with_kernel(model, hits, kernel), track(model, hits, "fixed"))
    with pytest.raises(CheckError, match="does not compute layers 1 to 1"):
        track_with_kernel(model.with_settings({"hardware.kernel": {"layers": [1, 1]}}), hits, kernel)
    with pytest.raises(RuntimeError, match="beyond the kernel's capacity"):
        kernel._run(hits=451, load=0)
    monkeypatch.setattr(Buffer, "flush", lambda _: None)
    assert driver["mismatches"](kernel) > 0


def test_vivado_builds_the_block_design_from_the_ip_that_vitis_exports(copy, program, tmp_path, monkeypatch):
    tools = StandIns(tmp_path / "tools", program("tclsh"))
    monkeypatch.setenv("PATH", tools.path)
    command = "synth", "--model", "redvid-encreg", "--out", copy, *OPTIONS, "--tool"
    assert "zcu102.tcl" in cli(*command, "vivado", status=3).stderr
    for name in ("vivado", "vitis_hls"):
        tools.install(name)
    log = cli(*command, "vivado").stderr
    assert [call.split()[0] for call in tools.calls] == ["vitis_hls", "vivado"]
    assert "-add_ip ip/ip.zip" in log and "launch_runs impl_1 -to_step write_bitstream" in log
    assert {"encoder.bit", "encoder.hwh"} <= {path.name for path in copy.glob("synth-vivado/encoder/*")}
    assert json.loads((copy / "synth.json").read_text())["evidence"]["lut"] == "vendor-implementation"
    assert "hls-estimate" in cli(*command, "vitis-hls").stdout
    log = cli(*command, "vivado", "--set", "hardware.part=zcu104").stderr
    assert "-part xczu7ev-ffvc1156-2-e" in log and "-source zcu104.tcl" in tools.calls[-1]
    assert "*:zcu104:*" in (copy / "hls/board/zcu104.tcl").read_text()
    assert "ZCU102" in cli(*command, "vivado", "--set", "hardware.part=xcvu9p-flga2104-2-e", status=2).stderr
