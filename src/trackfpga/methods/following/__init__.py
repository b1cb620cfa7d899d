"""Tracks in TrackML's whole events: a Kalman filter follows seeds, and a network judges what it finds."""

from trackfpga.config.methods import HLS, RTL, MethodSpec

FOLLOWING = MethodSpec(
    name="following",
    method=f"{__name__}.method:Following",
    detectors=("trackml",),
    core=f"{__name__}.core:CandidateCore",
    backends={"hls": HLS, "rtl": RTL},
    report=f"{__name__}.report:FollowingSection",
    network_keys=("following.hidden",),
    quantization_keys=("quantization.bits", "quantization.aware"),
    hardware_keys=("hardware.lanes", "hardware.deep_pipeline", "hardware.hls"),
    adjustable=("following.threshold",),
)
