"""A graph network scores edges: `tracklets` on PANDA's straws, and `edges` on any detector's graphs."""

from dataclasses import replace

from trackfpga.config import Config
from trackfpga.config.methods import HLS, RTL, MethodSpec

OPENCL = f"{__name__}.opencl:OPENCL"
ONNX = f"{__name__}.onnx:ONNX"
CORE_KEYS = (
    "max_nodes",
    "max_edges",
    "size_rule",
    "lanes",
    "node_lanes",
    "deep_pipeline",
    "timed_graph",
    "hls",
    "opencl",
)


def refuse_thesis_scaling(config: Config) -> None:
    if config.network.scaling == "thesis":
        raise ValueError("`network.scaling: thesis` needs `method: tracklets`")


TRACKLETS = MethodSpec(
    name="tracklets",
    method=f"{__name__}.tracklets:Tracklets",
    detectors=("panda-fts",),
    core=f"{__name__}.core:GraphCore",
    backends={"hls": HLS, "rtl": RTL, "opencl": OPENCL, "onnx": ONNX},
    report=f"{__name__}.report:TrackletsSection",
    graph_keys=("conditions", "filters", "graphs"),
    network_keys=("network",),
    quantization_keys=tuple(
        f"quantization.{key}" for key in ("bits", "aware", "tolerance", "precision", "max_auc_loss", "frozen")
    ),
    hardware_keys=tuple(f"hardware.{key}" for key in CORE_KEYS),
    adjustable=("conditions", "filters", "tracking"),
    fixed_point="required",
)
EDGES = replace(
    TRACKLETS,
    name="edges",
    method=f"{__name__}.edges:Edges",
    detectors=(),
    report=f"{__name__}.edges_report:EdgesSection",
    graph_keys=("options", "pixels", "acts.geometry"),
    adjustable=("pixels", "tracking", "acts.field"),
    fixed_point="by default",
    check=refuse_thesis_scaling,
)
