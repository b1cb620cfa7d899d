"""TrackNN in Verilog."""
