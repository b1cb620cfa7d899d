"""The typed YAML config."""

from trackfpga.config.hardware import Hardware, Hls
from trackfpga.config.loading import load_config, override, parse_overrides
from trackfpga.config.schema import (
    Config,
    Design,
    Filters,
    GraphRules,
    Network,
    Quantization,
    Simulation,
    Targets,
    Tracking,
    Training,
)
from trackfpga.config.studies import Scan, Tune
from trackfpga.config.tracks import ClassicalFinder, Following, NetworkFinder, StereoGraph

__all__ = [
    "ClassicalFinder",
    "Config",
    "Design",
    "Filters",
    "Following",
    "GraphRules",
    "Hardware",
    "Hls",
    "Network",
    "NetworkFinder",
    "Quantization",
    "Scan",
    "Simulation",
    "StereoGraph",
    "Targets",
    "Tracking",
    "Training",
    "Tune",
    "load_config",
    "override",
    "parse_overrides",
]
