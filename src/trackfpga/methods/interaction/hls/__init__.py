"""A program in hls4ml."""
