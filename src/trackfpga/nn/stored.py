"""A loaded network that becomes a torch module only on demand, as torch takes seconds to import."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from safetensors.numpy import load

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.logistic import expit

WithoutTorch = Callable[[Mapping[str, np.ndarray], Graphs, Scaling], np.ndarray]
"""From a state dict, graphs and their scaling to the logits."""


def weights_of(module: Any) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


class StoredNetwork:
    def __init__(self, untrained: Callable[[], Any], content: bytes, logits: WithoutTorch | None) -> None:
        self._untrained = untrained
        self._content = content
        self._logits = logits
        self._module: Any = None

    def module(self) -> Any:
        if self._module is None:
            import safetensors.torch

            module = self._untrained()
            module.load_state_dict(safetensors.torch.load(self._content))
            self._module = module
        return self._module

    def weights(self) -> dict[str, np.ndarray]:
        return load(self._content) if self._module is None else weights_of(self._module)

    def scores(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        if self._logits and self._module is None:  # once there is a module, its weights may have changed
            return expit(self._logits(load(self._content), graphs, scaling))
        return self.module().scores(graphs, scaling)


class LazyNetwork:
    """A dataclass's field that is given a module or a `StoredNetwork`, and always reads as the module."""

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        if owner is None:
            raise AttributeError("network")  # so the field has no default
        network = vars(owner)["network"]
        return network.module() if isinstance(network, StoredNetwork) else network

    def __set__(self, owner: object, network: Any) -> None:
        vars(owner)["network"] = network
