"""Weights trained elsewhere."""

import pickle
from pathlib import Path

import torch

from trackfpga.errors import InputError
from trackfpga.models.interaction import InteractionNetwork

BLOCKS = {"R1": "edge_block", "O": "node_block", "R2": "output_block"}


def load_checkpoint(path: str | Path) -> InteractionNetwork:
    """Load a state dict with the keys `{R1,O,R2}.layers.{0,2,4}.{weight,bias}`, as in the thesis."""
    remedy = "Save it with `torch.save(model.state_dict(), path)`."
    try:
        state = dict(torch.load(path, weights_only=True, map_location="cpu"))
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Correct the checkpoint's path.") from error
    except (
        OSError,
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is not a plain PyTorch state dict. {remedy}") from error
    names = {
        f"{theirs}.layers.{layer}.{kind}": f"{ours}.{layer}.{kind}"
        for theirs, ours in BLOCKS.items()
        for layer in (0, 2, 4)
        for kind in ("weight", "bias")
    }
    if odd := sorted(map(str, state.keys() ^ names.keys())):
        raise InputError(
            f"{path}: `{odd[0]}` is {'missing' if odd[0] in names else 'not supported'}. "
            "Give blocks R1, O and R2 of three Linear layers each."
        )
    try:
        return InteractionNetwork.from_weights({names[key]: value for key, value in state.items()})
    except RuntimeError as error:
        raise InputError(
            f"{path}: the layers' sizes do not fit together. Use one width in all blocks."
        ) from error
