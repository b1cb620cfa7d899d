"""The size and speed of the firmware, measured."""

from trackfpga.synth.figures import synthesize
from trackfpga.synth.parts import PARTS
from trackfpga.synth.reports import read_report

__all__ = ["PARTS", "read_report", "synthesize"]
