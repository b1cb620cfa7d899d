"""The `rtl` back end of a model that finds tracklets on the chip: one core, from hits to labels."""

from trackfpga.hardware.rtl import check
from trackfpga.methods.trigger.rtl.design import Design
from trackfpga.methods.trigger.rtl.project import run_events, simulator, write

__all__ = ["Design", "check", "run_events", "simulator", "write"]
