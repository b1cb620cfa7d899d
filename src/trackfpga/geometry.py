"""`trackfpga.geometry.panda`, as the first release had it."""

import sys

from trackfpga.detectors.panda import geometry as panda

sys.modules[f"{__name__}.panda"] = panda
