"""The typed YAML config."""

from trackfpga.config.hardware import Hardware, Hls
from trackfpga.config.loading import load_config, override, parse_overrides
from trackfpga.config.schema import (
    Aware,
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
from trackfpga.config.trigger import Frames, Layered, Trigger

__all__ = [
    "Aware",
    "ClassicalFinder",
    "Config",
    "Design",
    "Filters",
    "Following",
    "Frames",
    "GraphRules",
    "Hardware",
    "Hls",
    "Layered",
    "Network",
    "NetworkFinder",
    "Quantization",
    "Scan",
    "Simulation",
    "StereoGraph",
    "Targets",
    "Tracking",
    "Training",
    "Trigger",
    "Tune",
    "load_config",
    "override",
    "parse_overrides",
]
