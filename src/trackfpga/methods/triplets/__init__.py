"""Tracks in the VELO: TrackNN scores triplets, and the best are stitched together."""

from trackfpga.config.methods import HLS, RTL, MethodSpec

TRIPLETS = MethodSpec(
    name="triplets",
    method=f"{__name__}.method:Triplets",
    detectors=("velo",),
    core=f"{__name__}.core:TripletCore",
    backends={"hls": HLS, "rtl": RTL, "sycl": f"{__name__}.sycl:SYCL"},
    report=f"{__name__}.report:TripletsSection",
    graph_keys=("triplets.search", "triplets.features", "triplets.overlays"),
    network_keys=("triplets.hidden", "triplets.second_pass"),
    quantization_keys=("quantization.bits", "quantization.aware"),
    hardware_keys=(
        "hardware.lanes",
        "hardware.network_alone",
        "hardware.deep_pipeline",
        "hardware.hls",
        "hardware.sycl",
    ),
    adjustable=(
        "triplets.search",
        "triplets.stitching",
        "triplets.crowded_beyond",
        "triplets.second_pass.threshold",
        "triplets.second_pass.track_threshold",
    ),
)
