"""The size and speed of the firmware, measured."""

from trackfpga.synth.cost_model import estimate
from trackfpga.synth.figures import synthesize
from trackfpga.synth.parts import PARTS
from trackfpga.synth.reports import read_report

__all__ = ["PARTS", "estimate", "read_report", "synthesize"]
