"""PANDA's whole tracks: seeds, a Kalman filter that follows them through the dipole, and arbitration."""

from typing import Any

from trackfpga.config.methods import MethodSpec
from trackfpga.core.lazy import forwarding
from trackfpga.methods.interaction import OPENCL, refuse_thesis_scaling


def _check(config: Any) -> None:
    refuse_thesis_scaling(config)
    if min(config.simulation.rates, default=0) > 0:
        raise ValueError("`simulation.rates` must hold a 0, for framed events to evaluate on")


KALMAN = MethodSpec(
    name="kalman",
    method=f"{__name__}.method:Kalman",
    detectors=("panda-fts",),
    backends={"opencl": OPENCL},
    report=f"{__name__}.report:KalmanSection",
    graph_keys=("conditions", "tracks.graph"),
    network_keys=("network",),
    quantization_keys=("quantization.bits", "quantization.aware"),
    hardware_keys=("hardware.opencl",),
    adjustable=("conditions", "tracks"),
    fixed_point="with bits",
    check=_check,
)

__getattr__ = forwarding(__name__, {"tracks_of": "methods.kalman.tracking"})
