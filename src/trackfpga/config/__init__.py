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

__all__ = [
    "Config",
    "Design",
    "Filters",
    "GraphRules",
    "Hardware",
    "Hls",
    "Network",
    "Quantization",
    "Simulation",
    "Targets",
    "Tracking",
    "Training",
    "load_config",
    "override",
    "parse_overrides",
]
