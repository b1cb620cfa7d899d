"""What a bundle's README says of the graphs that its cores take."""

import numpy as np

from trackfpga.config import Design
from trackfpga.detectors.panda.geometry import VERTICAL_LAYERS

UNITS = {
    "panda-fts": "Lengths are in cm, and angles in radians.",
    "trackml": "Lengths are in mm, and angles in radians.",
}


def units_of(design: Design) -> str:
    return UNITS.get(
        design.detector, "Features are in the units of the graphs that the model was trained on."
    )


def layers_of(design: Design) -> dict[str, np.ndarray]:
    """Return the `layer_id` of each core's layers, if the detector is cut into segments."""
    spans = design.graphs.spans if design.method == "tracklets" else {}
    return {f"segment{number}": VERTICAL_LAYERS[first - 1 : last] for number, (first, last) in spans.items()}
