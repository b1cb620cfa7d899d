"""State dicts as users save them. No pickle is run."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from trackfpga.core import limits
from trackfpga.core.errors import UNLOADABLE, InputError
from trackfpga.core.files import has_ending, read_arrays

WRAPPERS = ("model_state_dict", "state_dict")


def read_weights(path: Path) -> dict[str, Tensor]:
    """Read a .npz or .safetensors file, or one of `torch.save`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Correct the checkpoint's path.")
    if path.stat().st_size > limits.EVENT_FILE_BYTES:
        raise limits.too_large(limits.EVENT_FILE_BYTES, path, "a checkpoint")
    try:
        if has_ending(path, ".npz"):
            state = read_arrays(path)
        elif has_ending(path, ".safetensors"):
            state = load_file(path)
        else:
            state = dict(torch.load(path, weights_only=True, map_location="cpu"))
            state = next((state[key] for key in WRAPPERS if key in state), state)
        weights = {str(key): torch.as_tensor(value).float() for key, value in state.items()}
    except (*UNLOADABLE, SafetensorError) as error:
        raise InputError(
            f"{path} is not a plain PyTorch state dict, of tensors alone. "
            "Save it with `torch.save(model.state_dict(), path)`."
        ) from error
    if odd := next((key for key, value in weights.items() if not value.isfinite().all()), None):
        raise InputError(
            f"{path}: `{odd}` is not finite. Give the weights of a training that did not diverge."
        )
    return without_prefixes(weights)


def without_prefixes(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Take off what `torch.compile` puts before a part's keys, and `DataParallel` before all."""
    weights = {re.sub(r"\b_orig_mod\.", "", key): value for key, value in weights.items()}
    while weights and all(key.startswith("module.") for key in weights):
        weights = {key.removeprefix("module."): value for key, value in weights.items()}
    return weights


def fill(network: nn.Module, weights: dict[str, Tensor], source: object, remedy: str) -> None:
    """Load `weights`, and name the first that does not belong, is missing, or has another shape."""
    own = without_prefixes(state := network.state_dict())
    for key in dict.fromkeys([*weights, *own]):
        if key not in own or key not in weights:
            raise InputError(f"{source}: `{key}` is {'missing' if key in own else 'not supported'}. {remedy}")
        if weights[key].shape != own[key].shape:
            raise InputError(
                f"{source}: `{key}` has the shape {tuple(weights[key].shape)}, where "
                f"{tuple(own[key].shape)} is needed. {remedy}"
            )
    network.load_state_dict({key: weights[plain] for key, plain in zip(state, own, strict=True)})
