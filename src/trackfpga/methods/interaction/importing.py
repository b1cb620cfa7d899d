"""Interaction networks that were trained elsewhere."""

import inspect
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from trackfpga.core.errors import InputError
from trackfpga.core.files import FORMAT_VERSION, atomic_file, has_ending, refuse_newer
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.wiring import OUTPUT, Wiring
from trackfpga.nn.weights import fill, read_weights

USUAL_NAMES = {"node_encoder": "", "edge_encoder": "", "edge_block": "R1", "node_block": "O", OUTPUT: "R2"}
HARMLESS = ("Identity", "Dropout", "SumAggregation", "Sigmoid")
"""A sigmoid anywhere but at the end shows in the comparison of scores."""
ARGUMENTS = ("x", "edge_index", "edge_attr")
SUPPORTED = "A block must be Linear layers with a ReLU between them"


def load_checkpoint(path: Path, sizes: tuple[int, int], blocks: Mapping[Any, str]) -> InteractionNetwork:
    """Load a state dict for so many node and edge features. `blocks` has its names for our blocks."""
    weights = read_weights(path)
    notes = {}
    if has_ending(path, ".safetensors"):
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {}).get("trackfpga", "{}"))
        refuse_newer(path, notes.get("format_version", FORMAT_VERSION))
    return _network(weights, sizes, blocks, tuple(notes.get("final_relu", ())), path)


def export_checkpoint(
    module: nn.Module, example: Any, path: str | Path, blocks: Mapping[str, str] | None = None
) -> None:
    """Check that a PyG interaction network computes what ours does, and save it for `network.checkpoint`.

    A state dict does not show activations, the aggregation or the order of a block's inputs. This does.

    Args:
        module: It takes a graph or `(x, edge_index, edge_attr)`, and returns each edge's logit or score.
        example: One graph with those three attributes, such as PyG's `Data`.
        path: A .safetensors file.
        blocks: As the config key `network.checkpoint_blocks`.

    Example:
        >>> export_checkpoint(model.segments[1].network, graphs.to_pyg(0), "mine.safetensors")
    """
    if not has_ending(Path(path), ".safetensors"):
        raise InputError(f"{path} could not be loaded under that name. End it in .safetensors.")
    if not example.edge_index.numel():
        raise InputError("The example has no edge, so it would check nothing. Give a graph with edges.")
    source = type(module).__name__
    state = module.state_dict()
    leaves = {}
    for name, layer in module.named_modules(remove_duplicate=False):
        if name and not any(layer.children()) and type(layer).__name__ not in HARMLESS:
            if type(layer).__name__ not in ("Linear", "ReLU"):
                raise InputError(
                    f"{source}: `{name}` is a {type(layer).__name__}, which is not supported. {SUPPORTED}."
                )
            leaves[name] = layer
    last = {
        ours: [layer for name, layer in leaves.items() if _within(name, theirs)][-1:]
        for ours, theirs in _prefixes(state, blocks or {}).items()
    }
    final_relu = tuple(ours for ours, layers in last.items() if layers and isinstance(layers[0], nn.ReLU))
    sizes = example.x.shape[1], example.edge_attr.shape[1]
    network = _network(
        {key: value.float().cpu() for key, value in state.items()}, sizes, blocks or {}, final_relu, source
    )
    with torch.no_grad():
        theirs = _called(module, example).ravel().float().cpu()
        ours = network(example.x.float().cpu(), example.edge_index.cpu(), example.edge_attr.float().cpu())
    if theirs.shape != ours.shape or not any(
        torch.allclose(theirs, own, 1e-4, 1e-4) for own in (ours, ours.sigmoid())
    ):
        raise InputError(
            f"{source} gives other scores than its weights give in our network. "
            "Compare its `forward` with the "
            "equations in docs/own-network.md: the receiver comes first, and messages are summed there."
        )
    notes = json.dumps({"format_version": FORMAT_VERSION, "final_relu": final_relu})
    with atomic_file(Path(path)) as partial:
        save_file(network.state_dict(), partial, {"trackfpga": notes})


def _called(module: nn.Module, graph: Any) -> Tensor:
    names = inspect.signature(module.forward).parameters
    was_training = module.training
    arguments = {name: getattr(graph, name) for name in ARGUMENTS}
    try:
        module.eval()
        if len(names) == 1:
            return module(graph)
        return module(**arguments) if arguments.keys() <= names.keys() else module(*arguments.values())
    finally:
        module.train(was_training)


def _within(key: str, prefix: str) -> bool:
    return f"{key}.".startswith(f"{prefix}.")


def _prefixes(weights: Mapping[str, Tensor], blocks: Mapping[Any, str]) -> dict[str, str]:
    if odd := next((name for name in blocks if name not in USUAL_NAMES), None):
        raise InputError(f"`{odd}` is none of our blocks. Map {', '.join(USUAL_NAMES)} to your names.")
    candidates = {
        ours: [blocks[ours]] if ours in blocks else [ours, usual] for ours, usual in USUAL_NAMES.items()
    }
    return {
        ours: name
        for ours, names in candidates.items()
        for name in names
        if any(_within(key, name) for key in weights)
    }


def _network(
    weights: Mapping[str, Tensor],
    sizes: tuple[int, int],
    blocks: Mapping[Any, str],
    final_relu: tuple[str, ...],
    source: object,
) -> InteractionNetwork:
    prefixes = _prefixes(weights, blocks)
    ours = {}
    units = {}
    used = set()
    for block, prefix in prefixes.items():
        keys = [
            key
            for key in weights
            if _within(key, prefix) and key.endswith(".weight") and weights[key].ndim == 2
        ]
        if all(re.search(r"\.\d+\.weight$", key) for key in keys):  # some formats store their keys by name
            keys.sort(key=lambda key: [int(number) for number in re.findall(r"\d+", key)])
        units[block] = tuple(len(weights[key]) for key in keys)
        for depth, key in enumerate(keys):
            bias = key.removesuffix("weight") + "bias"
            ours[f"{block}.{2 * depth}.weight"] = weights[key]
            ours[f"{block}.{2 * depth}.bias"] = weights.get(bias, torch.zeros(len(weights[key])))
            used |= {key, bias}
    if odd := next((key for key in weights if key not in used), None):
        raise InputError(
            f"{source}: `{odd}` is not supported. {SUPPORTED}, and be named R1, O or R2, "
            "or in `network.checkpoint_blocks`."
        )
    if missing := next((block for block in ("edge_block", "node_block", OUTPUT) if block not in units), None):
        raise InputError(f"{source} has no {missing}. Give its name under `network.checkpoint_blocks`.")
    if units[OUTPUT][-1] != 1:
        raise InputError(
            f"{source}: `{prefixes[OUTPUT]}` has {units[OUTPUT][-1]} outputs. It must give one logit."
        )
    network = InteractionNetwork(
        Wiring(node_features=sizes[0], edge_features=sizes[1], units=units, final_relu=final_relu)
    )
    fill(
        network,
        ours,
        source,
        "The graphs have {} node and {} edge features; give those of its training.".format(*sizes),
    )
    return network
