"""One initialisation on its way through the epochs, and how it outlives an interruption."""

import copy
import hashlib
import json
import logging
import math
from collections import defaultdict
from pathlib import Path
from typing import Any, Generic

import torch
from safetensors.torch import load
from safetensors.torch import save as to_bytes

from trackfpga.config import Training
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.nn.training.loop import Learning

DIGEST_BYTES = 32

log = logging.getLogger(__name__)


class Attempt(Generic[Learning]):
    def __init__(self, network: Learning, settings: Training) -> None:
        self.network = network
        self.best = copy.deepcopy(network)
        self.settings = settings
        self.history: list[dict[str, float]] = []
        self.optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)

    @property
    def _losses(self) -> list[float]:
        return [math.inf, *(epoch["validation_loss"] for epoch in self.history)]

    @property
    def best_loss(self) -> float:
        return min(self._losses)

    @property
    def epochs_since_best(self) -> int:
        return len(self.history) - self._losses.index(self.best_loss)

    def run_epoch(self, steps: list[tuple[Any, ...]], validation: Graphs, scaling: Scaling) -> None:
        settings = self.settings
        epoch = len(self.history)
        total = 0.0
        rate = settings.learning_rate * settings.decay ** (epoch // settings.decay_every)
        for done, batch in enumerate(steps, start=epoch * len(steps) + 1):
            self.optimizer.param_groups[0]["lr"] = rate * min(1, done / max(settings.warm_up, 1))
            self.optimizer.zero_grad()
            loss = self.network.loss(*batch)
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        validation_loss = self.network.mean_loss(validation, scaling)
        self.history.append({"train_loss": total / len(steps), "validation_loss": validation_loss})
        if not self.epochs_since_best:
            self.best.load_state_dict(self.network.state_dict())


def save(attempts: list[Attempt], path: Path) -> None:
    """Write a checksum, and then safetensors."""
    tensors: dict[str, torch.Tensor] = {}
    for number, one in enumerate(attempts):
        parts = {"network": one.network.state_dict(), "best": one.best.state_dict()}
        parts |= one.optimizer.state_dict()["state"]
        parts["notes"] = {"history": torch.tensor(list(json.dumps(one.history).encode()), dtype=torch.uint8)}
        for part, own in parts.items():
            tensors |= {f"{number}/{part}/{name}": value.contiguous().clone() for name, value in own.items()}
    content = to_bytes(tensors)
    with atomic_file(path) as partial:
        partial.write_bytes(hashlib.sha256(content).digest() + content)


def restore(fresh: list[Attempt], path: Path) -> list[Attempt]:
    """Return the attempts that were saved.

    If there are none, or they are damaged, return the `fresh` ones.
    """
    if not path.exists():
        return fresh
    stored = path.read_bytes()
    if hashlib.sha256(stored[DIGEST_BYTES:]).digest() != stored[:DIGEST_BYTES]:
        log.warning(f"{path} is damaged, so training starts again.")
        return fresh
    saved: dict[int, dict[str, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    for key, value in load(stored[DIGEST_BYTES:]).items():
        number, part, name = key.split("/")
        saved[int(number)][part][name] = value.clone()
    for place, parts in saved.items():
        one = fresh[place]
        one.history = json.loads(bytes(parts.pop("notes")["history"].tolist()))
        one.network.load_state_dict(parts.pop("network"))
        one.best.load_state_dict(parts.pop("best"))
        state = {int(part): own for part, own in parts.items()}
        one.optimizer.load_state_dict(one.optimizer.state_dict() | {"state": state})
    log.info(f"Training goes on after epoch {len(fresh[0].history)}.")
    return fresh[: len(saved)]


def device_named(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise InputError(
            f"`training.device` is {name}, which torch cannot use ({cause}). Set it to cpu."
        ) from error
