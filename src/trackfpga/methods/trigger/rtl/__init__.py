"""The trigger in Verilog: one core, from hits to labels."""
