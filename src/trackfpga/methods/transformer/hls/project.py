"""Writes the kernel's project, and runs a model as host slice, kernel, host slice."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Hardware
from trackfpga.config.parts import BOARDS
from trackfpga.core.errors import CheckError
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.core.table_writing import write_table
from trackfpga.core.templating import render
from trackfpga.hardware import hls
from trackfpga.hardware.bench import run_bench
from trackfpga.hardware.core import cores_of
from trackfpga.hardware.hls.project import write_core, write_makefile
from trackfpga.hardware.vectors import extreme_features
from trackfpga.methods.transformer import fixed as encoder
from trackfpga.methods.transformer.fixed import FixedEncoder
from trackfpga.methods.transformer.hls.images import memory_images
from trackfpga.methods.transformer.hls.layout import Layout, layout_of
from trackfpga.nn.model import Model

HERE = Path(__file__).parent
ENCODER = "encoder"
OPTIMIZE = "-O2"
"""Its bench runs for longer than it compiles."""
REGISTERS = {"weight_data": 0x10, "constant_data": 0x20, "states_in": 0x30, "states_out": 0x40}
REGISTERS |= {"hits": 0x50, "load": 0x58, "status": 0x60}
"""The kernel's arguments, and their places on AXI4-Lite. The first four are addresses of 64 bits."""

Kernel = Callable[[np.ndarray], np.ndarray]
"""Takes one event's states, shape (hits, width), through the layers on the chip."""

log = logging.getLogger(__name__)


def write(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    fixed = model.fixed(FixedEncoder)
    capacity = model.design.hardware.kernel.max_hits
    layout = _write_sources(model, folder)
    _warn_if_oversized(layout)
    layers = layout.layers
    counts = [0, 1, min(3, capacity), capacity]
    rng = np.random.default_rng(0)
    states = extreme_features(fixed.states, sum(counts), fixed.shape.width, rng)
    if hits is not None:
        sets = model.graphs(hits)[0]
        sets = sets.take(np.flatnonzero(sets.node_counts <= capacity))
        before = fixed.through(range(layers.start), fixed.embed(sets), sets.node_offsets)
        states = np.vstack([before, states])
        counts = [*sets.node_counts, *counts]
    _write_vectors(fixed, layers, states, counts, hls.vectors_folder(folder, ENCODER))


def outputs(model: Model, sets: Graphs, kernel: Kernel | None = None) -> np.ndarray:
    """Return what `FixedEncoder.outputs` does. The layers on the chip run in `kernel`, or compiled by g++."""
    fixed = model.fixed(FixedEncoder)
    layers = layout_of(fixed.shape, model.design.hardware).layers
    states = fixed.through(range(layers.start), fixed.embed(sets), sets.node_offsets)
    if kernel:
        _require_same_layers(kernel, fixed, layers)
        events = np.split(states, sets.node_offsets[1:-1])
        states = np.vstack([kernel(event) for event in events]).astype(np.int64)
    else:
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
            folder = Path(name)
            vectors = hls.vectors_folder(folder, ENCODER)
            _write_sources(model, folder)
            _write_vectors(fixed, layers, states, sets.node_counts.tolist(), vectors)
            program = hls.build(folder, ENCODER, "", OPTIMIZE)
            states = run_bench(program, vectors, "hls").logits.reshape(states.shape)
    return fixed.decode(fixed.through(range(layers.stop, len(fixed.layers)), states, sets.node_offsets))


def _require_same_layers(kernel: Kernel, fixed: FixedEncoder, layers: range) -> None:
    probe = extreme_features(fixed.states, 1, fixed.shape.width, np.random.default_rng(0))
    if not np.array_equal(kernel(probe), fixed.through(layers, probe, np.array([0, 1]))):
        raise CheckError(
            f"The kernel does not compute layers {layers.start + 1} to {layers.stop} of this model. "
            "Use the model that it was converted from, with the same keys: see the project's README.md."
        )


def _warn_if_oversized(layout: Layout) -> None:
    hardware = layout.hardware
    shares = {"DSPs": hardware.device.share("dsp", layout.dsps), "block RAM": layout.memory["bram_share"]}
    for name, share in shares.items():
        if share and share > 1:
            log.warning(
                f"The kernel takes {share:.0%} of the {name} of {hardware.part}, so it cannot be built. "
                "Give `hardware.kernel` fewer lanes or layers, or choose a larger part."
            )


def _write_sources(model: Model, folder: Path) -> Layout:
    fixed = model.fixed(FixedEncoder)
    hardware = model.design.hardware
    shape = fixed.shape
    layout = layout_of(shape, hardware)
    layers = layout.layers
    top = hls.top_name(core := cores_of(model)[0])
    values = {
        "name": ENCODER,
        "top": top,
        "shape": shape,
        "layers": layers,
        "hardware": hardware,
        "bits": fixed.states.bits,
        "board": board_script(hardware).stem,
        "registers": REGISTERS,
        "integers": encoder,
        "layout": layout,
    }
    files = {
        f"{ENCODER}/firmware/{top}.h": "kernel.h.j2",
        f"{ENCODER}/firmware/{top}.cpp": "kernel.cpp.j2",
        board_script(hardware).as_posix(): "board.tcl.j2",
        "board/driver.py": "driver.py.j2",
        "README.md": "README.md.j2",
    }
    for name, template in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(render(HERE / template, **values))
    write_core(folder, core, render(HERE / "bench.cpp.j2", top=top))
    write_makefile(folder, [core], packs=False, optimize=OPTIMIZE)
    for name, image in memory_images(fixed, layers, layout.lanes).items():
        write_table(pd.DataFrame({name: image}), hls.vectors_folder(folder, ENCODER) / f"{name}.csv")
    return layout


def board_script(hardware: Hardware) -> Path:
    """A part that is on no board gets the first one's script, to start from."""
    board = next((name for name, part in BOARDS.items() if part == hardware.part), next(iter(BOARDS)))
    return Path("board", f"{board}.tcl")


def _write_vectors(
    fixed: FixedEncoder, layers: range, states: np.ndarray, counts: Sequence[int], folder: Path
) -> None:
    expected = fixed.through(layers, states, offsets_of(np.array(counts)))
    table = pd.DataFrame(states).add_prefix("in").join(pd.DataFrame(expected).add_prefix("out"))
    write_table(table, folder / "states.csv")
    write_table(pd.DataFrame({"hits": counts}), folder / "events.csv")
