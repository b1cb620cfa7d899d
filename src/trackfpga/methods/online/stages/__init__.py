"""The tracker as one dataflow graph, which is both its fixed-point model and its Verilog."""
