"""From a torch module to a program."""

from trackfpga.methods.interaction.tracing.checking import Traced, call, evaluating, failure, trace

__all__ = ["Traced", "call", "evaluating", "failure", "trace"]
