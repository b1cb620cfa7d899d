"""One module for each way to find tracks. It says how to train, quantise, apply and judge its network."""

from pkgutil import resolve_name

from trackfpga.config import Design
from trackfpga.methods.method import Method, Output


def method_of(design: Design) -> Method:
    """Only the module that is needed is imported, as some take seconds."""
    return resolve_name(f"{__name__}.{design.method}:{design.method.title()}")()


__all__ = ["Method", "Output", "method_of"]
