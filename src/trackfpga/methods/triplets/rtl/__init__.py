"""The search for triplets, their features and their scores, in Verilog."""
