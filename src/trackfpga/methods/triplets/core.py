"""The core that scores triplets, in HLS and in Verilog."""

from pathlib import Path

from trackfpga.hardware.scorer.core import ScorerCore
from trackfpga.methods.triplets.graphs import FEATURES


class TripletCore(ScorerCore):
    name = "triplets"
    item = "triplet"
    features = FEATURES
    features_page = Path(__file__).parent / "features.md.j2"
