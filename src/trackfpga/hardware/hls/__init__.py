"""Back end `hls`: hls4ml projects."""

from trackfpga.hardware.hls.project import build, check, script, unrolled_products, vectors_folder, write

__all__ = ["build", "check", "script", "unrolled_products", "vectors_folder", "write"]
