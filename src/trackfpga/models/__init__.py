"""Torch modules. The shipped weights lie beside them, under `shipped/`."""

from trackfpga.models.checkpoint import load_checkpoint
from trackfpga.models.interaction import InteractionNetwork

__all__ = ["InteractionNetwork", "load_checkpoint"]
