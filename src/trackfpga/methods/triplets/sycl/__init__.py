"""Back end `sycl`: the whole search and TrackNN as a pipeline of kernels."""

from trackfpga.methods.triplets.sycl.project import check, scored, write

__all__ = ["check", "scored", "write"]
