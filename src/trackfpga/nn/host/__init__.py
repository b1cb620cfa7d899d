"""Networks on graphs in float32, without torch: a `Plan` is a table of instructions for one compiled loop."""

from trackfpga.nn.host.plan import Plan

__all__ = ["Plan"]
