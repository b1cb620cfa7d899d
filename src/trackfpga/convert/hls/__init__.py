"""Back end `hls`: hls4ml projects."""

from trackfpga.convert.hls.project import build, script, unrolled_products, vectors_folder, write

__all__ = ["build", "script", "unrolled_products", "vectors_folder", "write"]
