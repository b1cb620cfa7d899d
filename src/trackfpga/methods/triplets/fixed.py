"""TrackNN in fixed point."""

from typing import Literal

from trackfpga.nn.perceptron.fixed import FixedPerceptron


class FixedTrackNN(FixedPerceptron, frozen=True):
    kind: Literal["tracknn"] = "tracknn"
