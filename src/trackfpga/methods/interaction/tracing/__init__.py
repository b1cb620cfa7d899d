"""From a torch module to a program."""

from trackfpga.methods.interaction.tracing.checking import call, evaluating, failure, trace

__all__ = ["call", "evaluating", "failure", "trace"]
