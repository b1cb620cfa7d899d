"""The typed YAML config."""

from trackfpga.config.hardware import Hardware, Hls, Kernel, OpenCl, Sycl
from trackfpga.config.interface import Frozen, Interface
from trackfpga.config.learning import Aware, Network, Quantization, Training
from trackfpga.config.loading import load_config, override, parse_overrides
from trackfpga.config.panda import Conditions, Filters, GraphRules, Simulation
from trackfpga.config.pixels import PixelGraph
from trackfpga.config.redvid import Redvid
from trackfpga.config.schema import Config, Data, Design, Report, Tracking
from trackfpga.config.studies import Scan, Tune
from trackfpga.config.targets import Targets
from trackfpga.config.tracks import ClassicalFinder, Following, NetworkFinder, StereoGraph
from trackfpga.config.transformer import Clustering, Transformer
from trackfpga.config.trigger import Frames, Layered, Trigger
from trackfpga.config.triplets import Search, SecondPass, Stitching, Triplets

__all__ = [
    "Aware",
    "ClassicalFinder",
    "Clustering",
    "Conditions",
    "Config",
    "Data",
    "Design",
    "Filters",
    "Following",
    "Frames",
    "Frozen",
    "GraphRules",
    "Hardware",
    "Hls",
    "Interface",
    "Kernel",
    "Layered",
    "Network",
    "NetworkFinder",
    "OpenCl",
    "PixelGraph",
    "Quantization",
    "Redvid",
    "Report",
    "Scan",
    "Search",
    "SecondPass",
    "Simulation",
    "StereoGraph",
    "Stitching",
    "Sycl",
    "Targets",
    "Tracking",
    "Training",
    "Transformer",
    "Trigger",
    "Triplets",
    "Tune",
    "load_config",
    "override",
    "parse_overrides",
]
