"""Back end `sycl`: the whole search and TrackNN as a pipeline of kernels."""

from trackfpga.hardware.backends import Backend
from trackfpga.methods.triplets.sycl.project import check, scored, write

SYCL = Backend(write, check, "icpx", ("sycl",))

__all__ = ["SYCL", "scored"]
