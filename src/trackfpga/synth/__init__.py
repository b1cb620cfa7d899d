"""The size and speed of the firmware, measured."""

from trackfpga.config.parts import PARTS
from trackfpga.synth.cost_model import estimate
from trackfpga.synth.figures import measured_backend, synthesize
from trackfpga.synth.reports import read_report

__all__ = ["PARTS", "estimate", "measured_backend", "read_report", "synthesize"]
