"""The core that scores candidates, in HLS and in Verilog."""

from pathlib import Path

from trackfpga.hardware.scorer.core import ScorerCore
from trackfpga.methods.following.features import FEATURES


class CandidateCore(ScorerCore):
    name = "candidates"
    item = "candidate"
    features = FEATURES
    features_page = Path(__file__).parent / "features.md.j2"
