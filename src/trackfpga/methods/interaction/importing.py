"""Networks that were trained elsewhere: exported with their operations, or bare state dicts."""

import json
import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from trackfpga.core.errors import InputError
from trackfpga.core.files import FORMAT_VERSION, atomic_file, has_ending, refuse_newer
from trackfpga.methods.interaction.layer_order import certain_order
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.program import Program
from trackfpga.methods.interaction.program_network import GraphClassifier, ProgramNetwork
from trackfpga.methods.interaction.tracing import trace
from trackfpga.methods.interaction.wiring import OUTPUT, Wiring
from trackfpga.nn.weights import fill, read_weights

USUAL_NAMES = {"node_encoder": "", "edge_encoder": "", "edge_block": "R1", "node_block": "O", OUTPUT: "R2"}
WRAPPED = re.compile(r"^(module\.|_orig_mod\.)+")
SUPPORTED = "A block must be Linear layers with a ReLU between them"
NAME_THE_CLASS = "Name the network's class in `network.module`, or save it with `export_checkpoint`."

log = logging.getLogger(__name__)


def load_checkpoint(path: Path, sizes: tuple[int, int], blocks: Mapping[Any, str]) -> GraphClassifier:
    """Load a network for so many node and edge features. `blocks` has a state dict's names for our blocks."""
    weights = read_weights(path)
    notes = _notes(path)
    if "program" not in notes:
        network = _network(weights, sizes, blocks, tuple(notes.get("final_relu", ())), path)
        if not notes:
            log.info(f"{path} holds weights alone, so the equations of docs/own-network.md are assumed.")
        return network
    traced = ProgramNetwork(program := notes["program"])
    if (taken := (program.node_features, program.edge_features)) != sizes:
        raise InputError(
            "{} takes {} node and {} edge features, but the graphs have {} and {}. "
            "Give graphs like those that it was trained on.".format(path, *taken, *sizes)
        )
    fill(traced, weights, path, "Export it again.")
    return traced


def _notes(path: Path) -> dict[str, Any]:
    """Return what `export_checkpoint` stored beside the weights."""
    if not has_ending(path, ".safetensors"):
        return {}
    try:
        with safe_open(path, "pt") as file:
            notes = dict(json.loads((file.metadata() or {}).get("trackfpga", "{}")))
        refuse_newer(path, notes.get("format_version", FORMAT_VERSION))
        return notes | ({"program": Program.model_validate(notes["program"])} if "program" in notes else {})
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Export it again.") from error


def export_checkpoint(
    module: nn.Module, example: Any, path: str | Path, blocks: Mapping[str, str] | None = None
) -> None:
    """Trace a module as `from_torch` does, and save its operations and weights for `network.checkpoint`.

    Args:
        module: It takes a graph or `(x, edge_index, edge_attr)`, and returns each edge's logit or score.
        example: One graph with those attributes, such as PyG's `Data`. The trace is checked on it.
        path: A .safetensors file.
        blocks: Not needed: the trace shows what each layer is for.

    Example:
        >>> export_checkpoint(model.segments[1].network, graphs.to_pyg(0), "mine.safetensors")
    """
    if not has_ending(Path(path), ".safetensors"):
        raise InputError(f"{path} could not be loaded under that name. End it in .safetensors.")
    _prefixes({}, blocks or {})
    network = trace(module, [example]).network
    notes = json.dumps({"format_version": FORMAT_VERSION, "program": network.shape.model_dump()})
    with atomic_file(Path(path)) as partial:
        save_file(network.state_dict(), partial, {"trackfpga": notes})


def _within(key: str, prefix: str) -> bool:
    return f"{key}.".startswith(f"{prefix}.")


def _prefixes(weights: Mapping[str, Tensor], blocks: Mapping[Any, str]) -> dict[str, str]:
    if odd := next((name for name in blocks if name not in USUAL_NAMES), None):
        raise InputError(f"`{odd}` is none of our blocks. Map {', '.join(USUAL_NAMES)} to your names.")
    candidates = {
        ours: [blocks[ours], WRAPPED.sub("", blocks[ours])] if ours in blocks else [ours, usual]
        for ours, usual in USUAL_NAMES.items()
    }
    return {
        ours: name
        for ours, names in candidates.items()
        for name in names
        if any(_within(key, name) for key in weights)
    }


def _share_a_wrapper(keys: Collection[str]) -> bool:
    """Whether the keys start alike, and have a block, a layer and a tensor's name after that."""
    return len({key.partition(".")[0] for key in keys}) == 1 and all(key.count(".") >= 3 for key in keys)


def _network(
    weights: Mapping[str, Tensor],
    sizes: tuple[int, int],
    blocks: Mapping[Any, str],
    final_relu: tuple[str, ...],
    source: object,
) -> InteractionNetwork:
    # A wrapper, such as Lightning's, keeps all the blocks under one name.
    while not blocks and _share_a_wrapper(weights):
        weights = {key.partition(".")[2]: value for key, value in weights.items()}
    prefixes = _prefixes(weights, blocks)
    ours = {}
    units = {}
    used = set()
    for block, prefix in prefixes.items():
        shapes = {
            key: tuple(value.shape)
            for key, value in weights.items()
            if _within(key, prefix) and key.endswith(".weight") and value.ndim == 2
        }
        if not (keys := certain_order(shapes)):
            raise InputError(
                f"{source}: neither their shapes nor numbers in their names give the layers of `{prefix}` "
                f"one order. {NAME_THE_CLASS}"
            )
        units[block] = tuple(len(weights[key]) for key in keys)
        for depth, key in enumerate(keys):
            bias = key.removesuffix("weight") + "bias"
            ours[f"{block}.{2 * depth}.weight"] = weights[key]
            ours[f"{block}.{2 * depth}.bias"] = weights.get(bias, torch.zeros(len(weights[key])))
            used |= {key, bias}
    if odd := next((key for key in weights if key not in used), None):
        raise InputError(
            f"{source}: `{odd}` is not supported. {SUPPORTED}, and be named R1, O or R2, "
            f"or in `network.checkpoint_blocks`.\n{NAME_THE_CLASS}"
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
