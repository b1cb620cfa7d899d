"""Torch modules. The shipped weights lie beside them, under `shipped/`."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from trackfpga.nn.learner import EdgeClassifier, Learner

# Imported on demand: PyG alone takes seconds.
KINDS = {
    "interaction": ("interaction:InteractionNetwork", "wiring:Wiring"),
    "layered": ("layered:LayeredNetwork", "layered:LayeredShape"),
    "tracknn": ("tracknn:TrackNN", "tracknn:Layers"),
    "encoder": ("transformer:Encoder", "transformer:EncoderShape"),
}


def build(kind: str, shape: Mapping[str, Any]) -> Learner:
    """Return an untrained network of a stored kind and shape."""
    network, schema = (resolve_name(f"{__name__}.{name}") for name in KINDS[kind])
    return network(schema.model_validate(shape))


__all__ = ["EdgeClassifier", "Learner", "build"]
