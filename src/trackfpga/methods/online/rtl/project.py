"""The bundle. Its Verilog is the same for every model, whose weights and conditions all go into registers."""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np

from trackfpga.core.files import write_json
from trackfpga.core.templating import render
from trackfpga.detectors.panda.conditions import record_of, setup_of
from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.hardware.dataflow import verilog as dataflow
from trackfpga.hardware.rtl.project import sources, write_files
from trackfpga.hardware.rtl.verilog import to_verilog
from trackfpga.methods.online.registers import NAME, REGISTERS
from trackfpga.methods.online.rtl import vectors
from trackfpga.methods.online.rtl.bench import build, run_verilog
from trackfpga.methods.online.rtl.design import OnlineTracker
from trackfpga.methods.online.rtl.words import HITS, PARAMETERS, TRACKS
from trackfpga.methods.online.running import FIFO_BITS, LOSSES
from trackfpga.methods.online.stages.tracker import tracker
from trackfpga.methods.online.tracking import Runner, register_values
from trackfpga.methods.online.traffic import FLUSH_CYCLES
from trackfpga.nn.model import Model


def write_sources(folder: Path) -> None:
    top, blocks = to_verilog(OnlineTracker(tracker()), f"{NAME}_core", NAME)
    graph, lanes = dataflow.to_verilog(tracker().graph)
    write_files(folder, dict(zip(sources(folder, NAME), (blocks, lanes, f"{graph}\n{top}"), strict=True)))


@cache
def simulator() -> Runner:
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        write_sources(Path(name))
        return partial(run_verilog, build(Path(name)))


def write(model: Model, folder: Path) -> None:
    hardware, conditions = model.design.hardware, model.design.conditions
    values = register_values(model, setup_of(conditions))
    write_sources(folder)
    readme = render(
        Path(__file__).with_name("README.md.j2"),
        hardware=hardware,
        ports=OnlineTracker(tracker()).signature.members,
        hits=HITS,
        parameters=TRACKS.model_copy(update={"fields": PARAMETERS}),
        registers=REGISTERS,
        writes=len(REGISTERS.writes(values)),
        first_tubes=LAYER.first_tube.reshape(-1, 8).tolist(),
        losses=LOSSES,
        fifo=1 << FIFO_BITS,
        flush=FLUSH_CYCLES,
        cycles=tracker().cycles,
    )
    drivers = {f"driver/{name}": text for name, text in REGISTERS.files().items()}
    write_files(
        folder,
        {"README.md": readme} | drivers | vivado_files(NAME, f"{NAME}_core", sources(folder, NAME), hardware),
    )
    words = {name: np.ravel(own).astype(np.int64).tolist() for name, own in values.items()}
    write_json(folder / "driver/registers.json", {"conditions": record_of(conditions), "registers": words})
    write_json(folder / "fields.json", {NAME: {"streams": [HITS.model_dump(), TRACKS.model_dump()]}})
    vectors.write(model, folder)
