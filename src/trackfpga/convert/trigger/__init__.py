"""The `rtl` back end of a model that finds tracklets on the chip: one core, from hits to labels."""

from trackfpga.convert.rtl import check
from trackfpga.convert.trigger.design import Design
from trackfpga.convert.trigger.project import run_events, simulator, write

__all__ = ["Design", "check", "run_events", "simulator", "write"]
