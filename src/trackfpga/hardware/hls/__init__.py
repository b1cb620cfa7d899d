"""Back end `hls`: C++ for the vendor's HLS tools, in projects that hls4ml accepts."""

from trackfpga.hardware.hls.project import HLS_STEPS, build, check, clock_ns, script, top_name, vectors_folder

__all__ = ["HLS_STEPS", "build", "check", "clock_ns", "script", "top_name", "vectors_folder"]
