"""An interaction network in Verilog."""
