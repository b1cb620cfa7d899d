"""Pipelines that are described once, and then both run in NumPy and written out as Verilog.

`graph` has wires and their operators, `arithmetic` what is built from those, `state` all that remembers,
and `lanes` modules that are used many times. `evaluation` and `verilog` are the two readings of a graph.
"""
