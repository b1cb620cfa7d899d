"""Back end `hls`: C++ for the vendor's HLS tools, mostly through hls4ml."""

from trackfpga.hardware.hls.project import HLS_STEPS, build, check, script, vectors_folder

__all__ = ["HLS_STEPS", "build", "check", "script", "vectors_folder"]
