"""The typed YAML config."""

from trackfpga.config.schema import Simulation

__all__ = ["Simulation"]
