"""Torch modules. The shipped weights lie beside them, under `shipped/`."""

from trackfpga.models.checkpoint import load_checkpoint
from trackfpga.models.classifier import EdgeClassifier
from trackfpga.models.interaction import InteractionNetwork
from trackfpga.models.layered import LayeredNetwork

__all__ = ["EdgeClassifier", "InteractionNetwork", "LayeredNetwork", "load_checkpoint"]
