"""An interaction network in hls4ml."""
