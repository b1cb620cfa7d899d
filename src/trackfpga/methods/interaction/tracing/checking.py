"""Run a module on tags, name what cannot be traced, and check the program against the module."""

import inspect
import logging
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from trackfpga.core.errors import InputError
from trackfpga.methods.interaction.program_network import ProgramNetwork
from trackfpga.methods.interaction.tracing.recording import ROWS, Recording, Unsupported
from trackfpga.methods.interaction.tracing.rules import MOVES, RULES
from trackfpga.methods.interaction.tracing.simplifying import simplified

ARGUMENTS = ("x", "edge_index", "edge_attr")
LIBRARIES = ("torch", "torch_geometric", "trackfpga", "contextlib")
TOLERANCE = 1e-3
"""On a score, or on a logit in units of the largest. Folded layers round otherwise than the module's."""

log = logging.getLogger(__name__)


class Traced(NamedTuple):
    network: ProgramNetwork
    gives_scores: bool
    """Whether the module ends in a sigmoid, which the network leaves out."""


def trace(module: nn.Module, graphs: Iterable[Any]) -> Traced:
    """Return what a module computes in `eval` mode. `graphs` have the attributes of PyG's `Data`."""
    if not isinstance(module, nn.Module):
        raise InputError(f"{module!r:.60} is no torch module. Give an instance of your network's class.")
    module = unwrapped(module)
    if any(isinstance(own, torch.jit.ScriptModule) for own in module.modules()):
        raise InputError("The module is TorchScript, or holds some. Give it as it was before `torch.jit`.")
    dtype = torch.float64 if any(own.dtype == torch.float64 for own in module.parameters()) else torch.float32
    examples = [_inputs(graph, dtype) for graph in graphs if graph.edge_index.numel()]
    if not examples:
        raise InputError("The example has no edge, so it would check nothing. Give a graph with edges.")
    with evaluating(module), torch.inference_mode(False), torch.no_grad(), _on_cpu(module, dtype):
        outputs = [call(module, *deepcopy(one)) for one in examples]  # it may work in place
        traced = _record(module, examples[0])
        for number, (inputs, theirs) in enumerate(zip(examples, outputs, strict=True)):
            _compare(type(module).__name__, number, traced, inputs, theirs)
    last = traced.network.shape.operations[-1].operands[0]
    bounded = all(part.tensor.startswith(("sigmoid", "multiply")) for part in last)
    if bounded and not traced.gives_scores and all(((own >= 0) & (own <= 1)).all() for own in outputs):
        log.warning(
            f"The results of {type(module).__name__} lie between 0 and 1, but its last step is no sigmoid, "
            "so they are taken as logits."
        )
    return traced


def unwrapped(module: Any) -> nn.Module:
    """Return the module within `DataParallel` or `torch.compile`."""
    while isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel) or hasattr(
        module, "_orig_mod"
    ):
        module = next(module.children())
    return module


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = {own: own.training for own in module.modules()}
    try:
        module.eval()
        yield
    finally:
        for own, training in modes.items():
            own.training = training


@contextmanager
def _on_cpu(module: nn.Module, dtype: torch.dtype) -> Iterator[None]:
    """Move a module for a while, as one that keeps a result of its training cannot be copied."""
    tensors = [own for own in (*module.parameters(), *module.buffers()) if not nn.parameter.is_lazy(own)]
    halves = (torch.float16, torch.bfloat16)
    moved = [(own, own.data) for own in tensors if not own.is_cpu or own.dtype in halves]
    try:
        for own, data in moved:
            own.data = data.to("cpu", dtype if data.is_floating_point() else None)
        yield
    finally:
        for own, data in moved:
            own.data = data


def call(module: nn.Module, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor:
    """Run a module in whichever way its `forward` takes a graph. Return one number for each edge."""
    parameters = inspect.signature(module.forward).parameters
    arguments = dict(zip(ARGUMENTS, (x, edge_index, edge_attr), strict=True))
    try:
        if len(parameters) == 1 and next(iter(parameters.values())).kind != inspect.Parameter.VAR_POSITIONAL:
            from torch_geometric.data import Data  # slow to import

            result = module(Data(**arguments))
        elif arguments.keys() <= parameters.keys():
            result = module(**arguments)
        else:
            result = module(x, edge_index, *[edge_attr] * _takes_edges(list(parameters.values())))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # It is the user's code, so anything can go wrong.
        widths = x.shape[-1], 0 if edge_attr is None else edge_attr[0].numel()
        raise InputError(
            f"{failure(type(module).__name__, error)} "
            "It must run on `x, edge_index, edge_attr`, with {} node and {} edge features.".format(*widths)
        ) from error
    if not isinstance(result, Tensor) or result.numel() != edge_index.shape[1]:
        found = (
            f"the shape {tuple(result.shape)}" if isinstance(result, Tensor) else f"a {type(result).__name__}"
        )
        raise InputError(
            f"{type(module).__name__} returns {found} for {edge_index.shape[1]} edges. "
            "It must return one logit or probability for each edge."
        )
    return result.reshape(-1)


def _takes_edges(parameters: list[inspect.Parameter]) -> bool:
    """An optional third argument is for the edges' features if it is called like `e`, and not `batch`."""
    if len(parameters) < 3:
        return any(own.kind == own.VAR_POSITIONAL for own in parameters)
    third = parameters[2]
    return third.kind != third.VAR_KEYWORD and (
        third.default is third.empty or third.name.lower().startswith("e")
    )


def failure(name: str, error: Exception) -> str:
    cause = str(error).partition("\n")[0].rstrip(".")
    place = _place(reversed(list(traceback.walk_tb(error.__traceback__))), name)
    return f"{place}: {type(error).__name__}: {cause}."


def _place(frames: Iterable[tuple[FrameType, int]], otherwise: str) -> str:
    """Return the innermost line of the user's own source, as far out as the call of the module."""
    for frame, line in frames:
        if frame.f_code is call.__code__:
            break
        library = str(frame.f_globals.get("__name__")).partition(".")[0] in LIBRARIES
        generated = "_propagate" in Path(frame.f_code.co_filename).name  # by PyG
        if not library and not generated:
            return f"{frame.f_code.co_filename}, line {line}"
    return otherwise


def _inputs(graph: Any, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor | None]:
    edges = getattr(graph, "edge_attr", None)
    edges = None if edges is None else edges.detach().to("cpu", dtype)
    return graph.x.detach().to("cpu", dtype), graph.edge_index.long().cpu(), edges


class _WholeIsFinite(TorchFunctionMode):
    """torch would take `isfinite` apart into arithmetic, which has no rule."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (torch.isfinite, Tensor.isfinite):
            return ~(args[0].isinf() | args[0].isnan())
        return function(*args, **kwargs or {})


class _Tracer(TorchDispatchMode):
    """Sees every operator that torch runs, below all modules, functions and methods."""

    def __init__(self, module: nn.Module, recording: Recording) -> None:
        super().__init__()
        self.module = module
        self.recording = recording
        self.within: list[str] = []
        """The names of the submodules that are running."""

    @contextmanager
    def following_submodules(self) -> Iterator[None]:
        def leave(*_: Any) -> None:
            self.within.pop()

        with ExitStack() as hooks:
            for name, own in self.module.named_modules():
                enter = own.register_forward_pre_hook(lambda *_, name=name: self.within.append(name))
                hooks.enter_context(enter)
                hooks.enter_context(own.register_forward_hook(leave))
            yield

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        name = operator.overloadpacket.__name__
        in_place = name.endswith("_") and not name.endswith("__")
        name = name.removesuffix("_")
        if "empty" in name:  # its memory may hold old tags
            return operator(*args, **kwargs).zero_()
        if operator.is_view or name in MOVES or not self.recording.is_tagged([args, *kwargs.values()]):
            return operator(*args, **kwargs)
        self.recording.label = self.within[-1]
        target = args[0] if in_place else kwargs.pop("out", None)
        try:
            if name not in RULES:
                raise Unsupported
            result = RULES[name](self.recording, *args, **kwargs)
        except Unsupported as error:
            raise self.refusal(name, error) from None
        return result if target is None else target.copy_(result)

    def refusal(self, operator: str, error: Unsupported) -> InputError:
        place = _place(traceback.walk_stack(inspect.currentframe()), type(self.module).__name__)
        what = f"`{operator.strip('_')}`"
        if inner := self.within[-1]:
            what += f" in `{inner}` ({type(self.module.get_submodule(inner)).__name__})"
        if str(error):
            what += f" {error}, which"
        return InputError(
            f"{place}: {what} is not supported. Write it with the operations that docs/own-network.md lists."
        )


def _record(module: nn.Module, example: tuple[Tensor, Tensor, Tensor | None]) -> Traced:
    x, _, edges = example
    recording = Recording(x.dtype)
    sizes = x[0].numel(), 0 if edges is None else edges[0].numel()
    nodes = recording.tags("nodes", "nodes", sizes[0]).reshape(ROWS["nodes"], *x.shape[1:])
    if edges is not None:
        edges = recording.tags("edges", "edges", sizes[1]).reshape(ROWS["edges"], *edges.shape[1:])
    edge_index = torch.from_numpy(recording.edge_index.copy())
    tracer = _Tracer(module, recording)
    with tracer.following_submodules(), _WholeIsFinite(), tracer:
        output = call(module, nodes, edge_index, edges)
    recording.label = "logit"
    try:
        (column,) = recording.columns(output.reshape(ROWS["edges"], 1))
    except Unsupported as error:
        raise InputError(
            f"{type(module).__name__}: its result {error}. Return the edges in the order of edge_index."
        ) from None
    last = recording.drafts.get(column.tensor)
    gives_scores = last is not None and last.kind == "sigmoid"
    if last is not None and gives_scores:
        inner = last.operands[0][column.place]
        column = inner._replace(end=inner.end or column.end)
    recording.add("dense", "edges", [[column]], matrix=np.array([[1.0, 0.0]]))
    return Traced(ProgramNetwork.of(*simplified(recording.drafts, sizes)), gives_scores)


def _compare(name: str, number: int, traced: Traced, inputs: tuple[Any, ...], theirs: Tensor) -> None:
    if not theirs.isfinite().all():
        raise InputError(f"{name} gives numbers that are not finite on graph {number}. Check its weights.")
    x, edge_index, edge_attr = inputs
    edges = edge_attr if edge_attr is None else edge_attr.reshape(len(edge_attr), -1).float()
    ours = traced.network(x.reshape(len(x), -1).float(), edge_index, edges)
    ours = ours.sigmoid() if traced.gives_scores else ours
    difference = float((ours - theirs).abs().max())
    if not difference <= TOLERANCE * max(1, float(theirs.abs().max())):
        raise InputError(
            f"{name} gives other scores than its trace, by {difference:.2g} on graph {number}. "
            "No step may depend on a graph's size, leave torch, or need more digits than float32 has."
        )
