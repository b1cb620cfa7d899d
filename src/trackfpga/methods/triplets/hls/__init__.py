"""TrackNN in hls4ml."""
