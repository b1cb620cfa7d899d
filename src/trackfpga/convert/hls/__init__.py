"""Back end `hls`: hls4ml projects."""

from trackfpga.convert.hls.project import build, vectors_folder, write

__all__ = ["build", "vectors_folder", "write"]
