"""The core's Verilog. It is the same for every model, whose weights and conditions all go into registers."""

from pathlib import Path

from trackfpga.hardware.dataflow.verilog import lanes_of, module_of
from trackfpga.hardware.rtl.project import sources, write_files
from trackfpga.hardware.rtl.verilog import to_verilog
from trackfpga.methods.online.registers import NAME
from trackfpga.methods.online.rtl.design import OnlineTracker
from trackfpga.methods.online.stages.tracker import Tracker


def write_sources(tracker: Tracker, folder: Path) -> None:
    top, blocks = to_verilog(OnlineTracker(tracker), f"{NAME}_core", NAME)
    lanes = "\n".join(map(module_of, dict.fromkeys(lanes_of(tracker.graph))))
    texts = blocks, lanes, f"{module_of(tracker.graph)}\n{top}"
    write_files(folder, dict(zip(sources(folder, NAME), texts, strict=True)))
