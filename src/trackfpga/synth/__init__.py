"""The size and speed of the firmware, measured."""

from trackfpga.synth.figures import synthesize
from trackfpga.synth.parts import PARTS

__all__ = ["PARTS", "synthesize"]
