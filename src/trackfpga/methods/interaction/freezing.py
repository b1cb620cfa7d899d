"""Brings a retrained network onto the input scaling and the formats of an earlier one."""

from dataclasses import replace

import numpy as np
import yaml
from pydantic_core import to_jsonable_python

from trackfpga.config import Frozen
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Scaling
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.program import INPUTS, Operation, Part, Program, Rows, columns_of
from trackfpga.nn.formats import Format
from trackfpga.nn.model import Model

SHAPING_KEYS = ("lanes", "node_lanes", "timed_graph", "dsp", "deep_pipeline", "interface")
REMEDY = "Copy it from the bundle of a model with the same features and network."


def frozen_of(fixed: FixedProgram, segment: int, *, inner: bool = False) -> Frozen:
    """Return what a config needs to give another model the same ports, and with `inner` the same lanes."""
    formats = {"nodes": fixed.nodes, "edges": fixed.edges, "logit": fixed.logit}
    if inner:
        formats |= {
            name: fixed.format_of(name) for name in fixed.program.named if name != fixed.program.logit
        }
    names = {name: number.ap_type for name, number in formats.items()}
    return Frozen(segment=segment, **fixed.scaling.model_dump(), formats=names)


def frozen_yaml(model: Model, **more: object) -> str:
    """Return the keys of a config whose models have the ports and the field map of this one.

    `more` are further keys under `hardware`, which shape the ports of one back end.
    """
    hardware = model.design.hardware
    inner = bool(hardware.interface.weights)
    segments = [
        frozen_of(own.fixed(FixedProgram), number, inner=inner) for number, own in model.segments.items()
    ]
    # Key by key, since a stage depends on every key that it reads.
    sizes = {key: to_jsonable_python(getattr(hardware, key)) for key in SHAPING_KEYS}
    content = {
        "quantization": {"frozen": [own.model_dump(mode="json") for own in segments]},
        "hardware": {"max_nodes": model.capacity.nodes, "max_edges": model.capacity.edges} | sizes | more,
    }
    comment = (
        "# With these keys in its config, a retrained model has the same ports and the same fields.json.\n"
    )
    return comment + yaml.safe_dump(content, sort_keys=False)


def frozen_network(network: FloatNetwork, frozen: Frozen) -> FloatNetwork:
    """Return the same function of the raw features. Its first layers make up for the other scaling."""
    old = network.scaling
    new = Scaling(**frozen.model_dump(include=set(Scaling.model_fields)))
    if new.sizes != old.sizes:
        raise InputError(
            "`quantization.frozen` scales {} node and {} edge features, and the network takes {} and {}. "
            "{}".format(*new.sizes, *old.sizes, REMEDY)
        )
    # A feature as the network was trained on it is `gain * given + offset`.
    changes = {
        "nodes": (
            np.divide(new.node_unit, old.node_unit),
            np.subtract(new.node_centre, old.node_centre) / old.node_unit,
        ),
        "edges": (np.divide(new.edge_unit, old.edge_unit), np.zeros(len(old.edge_unit))),
    }
    for name in INPUTS:
        gain, offset = changes[name]
        if (gain != 1).any() or offset.any():
            network = _folded(_read_by_layers(network, name), name, gain, offset)
    tensors = {name: name for name in (*INPUTS, *network.program.named)} | {"logit": network.program.logit}
    if unknown := [name for name in frozen.formats if name not in tensors]:
        raise InputError(
            f"`quantization.frozen` has a format for `{unknown[0]}`, which the network lacks. {REMEDY}"
        )
    formats = {tensors[name]: Format.of_ap_type(own) for name, own in frozen.formats.items()}
    return replace(network, scaling=new, frozen=formats)


def _read_by_layers(network: FloatNetwork, tensor: Rows) -> FloatNetwork:
    """Only a dense layer can take up a change of scale, so other operations read the input through one."""
    program = network.program
    if all(own.kind == "dense" for own in program.readers(tensor)):
        return network
    name, width = f"{tensor}.rescaled", program.width(tensor)
    operations = [
        Operation(name=name, kind="dense", rows=tensor, width=width, operands=((Part(tensor, 0, width),),))
    ]
    for own in program.operations:
        operands = tuple(
            tuple(part._replace(tensor=name) if part.tensor == tensor else part for part in operand)
            for operand in own.operands
        )
        operations.append(own if own.kind == "dense" else own.model_copy(update={"operands": operands}))
    longer = Program(
        node_features=program.node_features, edge_features=program.edge_features, operations=tuple(operations)
    )
    return replace(network, program=longer, layers={name: np.eye(width, width + 1)} | network.layers)


def _folded(network: FloatNetwork, tensor: str, gain: np.ndarray, offset: np.ndarray) -> FloatNetwork:
    layers = dict(network.layers)
    for own in network.program.readers(tensor):
        matrix = layers[own.name] = layers[own.name].copy()
        for place, column in enumerate(columns_of(own.operands[0])):
            if column.tensor == tensor:
                matrix[:, -1] += matrix[:, place] * offset[column.place]
                matrix[:, place] *= gain[column.place]
    return replace(network, layers=layers)
