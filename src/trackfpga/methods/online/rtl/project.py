"""The bundle. Its Verilog is the same for every model, whose weights and conditions all go into registers."""

import json
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from trackfpga.core.errors import InputError
from trackfpga.core.files import write_json
from trackfpga.core.templating import render
from trackfpga.detectors.panda.conditions import record_of, setup_of
from trackfpga.detectors.panda.geometry import LAYER, tubes
from trackfpga.hardware.bundle.integration import module_files
from trackfpga.hardware.bundle.writing import shared_files
from trackfpga.hardware.dataflow import verilog as dataflow
from trackfpga.hardware.rtl.project import prefixed, sources, write_files
from trackfpga.hardware.rtl.verilog import port_widths, to_verilog
from trackfpga.methods.online.layout import TICK_BITS, TICK_NS, TIME_BITS
from trackfpga.methods.online.registers import NAME, REGISTERS
from trackfpga.methods.online.rtl import vectors
from trackfpga.methods.online.rtl.bench import BENCH_FILES, build, run_verilog
from trackfpga.methods.online.rtl.design import OnlineTracker
from trackfpga.methods.online.rtl.words import HITS, PARAMETERS, TRACKS
from trackfpga.methods.online.running import FIFO_BITS, LOSSES
from trackfpga.methods.online.stages.maps import HIT_TIME_BITS
from trackfpga.methods.online.stages.tracker import tracker
from trackfpga.methods.online.tracking import Runner, register_values
from trackfpga.methods.online.traffic import DRAIN_CYCLES, FLUSH_CYCLES, START_NS
from trackfpga.methods.online.unpacking import UNITS
from trackfpga.nn.model import Model

HERE = Path(__file__).parent


def write_sources(folder: Path, prefix: str = "") -> None:
    top, blocks = to_verilog(OnlineTracker(tracker()), f"{NAME}_core", NAME)
    graph, lanes = dataflow.to_verilog(tracker().graph)
    verilog = dict(zip(sources(folder, NAME), (blocks, lanes, f"{graph}\n{top}"), strict=True))
    write_files(folder, prefixed(verilog, prefix))


@cache
def simulator() -> Runner:
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        write_sources(Path(name))
        return partial(run_verilog, build(Path(name)))


def write(model: Model, folder: Path) -> None:
    hardware, conditions = model.design.hardware, model.design.conditions
    if hardware.interface.dma:
        raise InputError(
            "The online tracker takes its hits as they come, with no `tready`, so a DMA cannot feed it. "
            "Leave `hardware.interface.dma` off."
        )
    values = register_values(model, setup_of(conditions))
    write_sources(folder, hardware.interface.prefix)
    ports = port_widths(OnlineTracker(tracker()))
    top = f"{hardware.interface.prefix}{NAME}_core"
    files = shared_files(model.design, folder, [NAME], "Verilator 5, g++", _manual(ports, values))
    files |= module_files(NAME, top, ports, sources(folder, NAME), hardware)
    files |= {f"driver/{name}": text for name, text in REGISTERS.files().items()}
    files |= {name: path.read_text(encoding="utf-8") for name, path in BENCH_FILES.items()}
    files["player.py"] = (
        (HERE / "player.py").read_text("utf-8").replace("from trackfpga.hardware.bundle ", "")
    )
    files["bench/axi_bench.py"] = render(
        HERE / "axi_bench.py.j2", flush=FLUSH_CYCLES, time_bits=TIME_BITS, layers=HITS.lanes
    )
    files["values.json"] = json.dumps(
        {NAME: {"logit_cut": values["threshold"], "model_id": values["model_id"]}}
    )
    write_files(folder, files)
    words = {name: np.ravel(own).astype(np.int64).tolist() for name, own in values.items()}
    write_json(folder / "driver/registers.json", {"conditions": record_of(conditions), "registers": words})
    write_json(folder / "fields.json", {NAME: _field_map()})
    vectors.write(model, folder)


def _field_map() -> dict[str, Any]:
    constants = {
        "first_tubes": LAYER.first_tube.tolist(),
        "tubes": len(tubes()),
        "ticks_a_cycle": 1 << TICK_BITS,
        "tick_period": 1 << TIME_BITS,
        "start_ticks": round(START_NS / TICK_NS),
        "hit_time_bits": HIT_TIME_BITS,
        "drain_cycles": DRAIN_CYCLES,
    }
    streams = [HITS.model_dump(), TRACKS.model_dump()]
    return {"streams": streams, "units": {"t0": TICK_NS} | UNITS, "constants": constants}


def _manual(ports: dict[str, tuple[bool, int]], values: dict[str, Any]) -> str:
    return render(
        HERE / "README.md.j2",
        ports=ports,
        values=values,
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
