"""EncReg and EncCla of the TrackFormers project (arXiv:2407.07179): encoders that see a whole event."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from trackfpga.config import Transformer
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.nn.learner import Learner


class EncoderShape(BaseModel, frozen=True):
    """The sizes, and what the outputs mean."""

    features: int
    width: int
    heads: int
    layers: int
    feed_forward: int
    centre: tuple[float, ...]
    unit: tuple[float, ...]
    """EncReg gives `(parameter - centre) / unit`."""
    borders: tuple[tuple[float, ...], ...] = ()
    """Between the bins of each parameter. EncCla gives a logit for each bin of each."""

    @classmethod
    def of(cls, settings: Transformer, targets: np.ndarray | None) -> Self:
        """Without `targets` to fit to, the outputs are the parameters themselves."""
        count = len(settings.parameters)
        sizes = {key: getattr(settings, key) for key in ("width", "heads", "layers", "feed_forward")}
        if targets is None:
            return cls(features=len(settings.inputs), centre=(0,) * count, unit=(1,) * count, **sizes)
        spread = np.nanstd(targets, axis=0, dtype=np.float64)
        return cls(
            features=len(settings.inputs),
            centre=np.nanmean(targets, axis=0, dtype=np.float64).tolist(),
            unit=np.where(spread > 0, spread, 1).tolist(),
            borders=tuple(
                _borders(column, bins) for column, bins in zip(targets.T, settings.bins, strict=False)
            ),
            **sizes,
        )

    @property
    def bins(self) -> list[int]:
        return [len(borders) + 1 for borders in self.borders]

    @property
    def outputs(self) -> int:
        return sum(self.bins) or len(self.unit)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Return EncReg's parameters, or EncCla's logits as they are."""
        return outputs.astype(np.float64) if self.borders else outputs * np.array(self.unit) + self.centre


def _borders(values: np.ndarray, bins: int) -> tuple[float, ...]:
    """Equally filled bins. Two bins are for a sign, such as the side or the charge."""
    return (0.0,) if bins == 2 else tuple(np.nanquantile(values, np.arange(1, bins) / bins).tolist())


class Encoder(Learner):
    """A linear layer, stock encoder layers, and a linear layer. Nothing tells it the order of the hits."""

    kind = "encoder"

    def __init__(self, shape: EncoderShape) -> None:
        super().__init__()
        self.shape = shape
        self.input_layer = nn.Linear(shape.features, shape.width)
        layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                shape.width, shape.heads, shape.feed_forward, dropout=0, batch_first=True
            )
            for _ in range(shape.layers)
        )
        self.encoder: Any = nn.ModuleDict({"layers": layers})  # the names of the authors' weights
        self.decoder = nn.Linear(shape.width, shape.outputs)

    def forward(self, hits: Tensor, padding: Tensor | None = None) -> Tensor:
        """`hits` has the shape (events, hits, features). No hit attends to a row where `padding` is true."""
        states = self.input_layer(hits)
        for layer in self.encoder.layers:
            states = layer(states, src_key_padding_mask=padding)
        return self.decoder(states)

    @torch.no_grad()
    def absorb(self, scaling: Scaling) -> None:
        """Give the same outputs from scaled inputs as, until now, from plain ones."""
        layer = self.input_layer
        layer.bias.add_(layer.weight @ layer.weight.new_tensor(scaling.node_centre))
        layer.weight.mul_(layer.weight.new_tensor(scaling.node_unit))

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        assert graphs.targets is not None
        counts = graphs.node_counts.tolist()
        hits, targets = (
            self.tensor(rows).split(counts) for rows in (scaling.apply(graphs)[0], graphs.targets)
        )
        for events in (slice(*ends) for ends in pairwise([*firsts, len(graphs)])):
            padding = self.tensor(np.arange(max(counts[events])) >= np.array(counts[events])[:, None])
            padded = pad_sequence(list(hits[events]), True), pad_sequence(list(targets[events]), True, np.nan)
            yield padded[0], padding if padding.any() else None, padded[1]

    def loss(self, *batch: Any) -> Tensor:
        """Padding and noise have no target.

        The absolute error, unlike its square, goes on pulling when small.
        """
        hits, padding, targets = batch
        known = ~targets.isnan().any(dim=2)
        outputs = self(hits, padding)[known]
        targets = targets[known]
        shape = self.shape
        if not shape.borders:
            return (
                (outputs - (targets - targets.new_tensor(shape.centre)) / targets.new_tensor(shape.unit))
                .abs()
                .mean()
            )
        parts = zip(outputs.split(shape.bins, dim=1), targets.T.contiguous(), shape.borders, strict=True)
        losses = [
            nn.functional.cross_entropy(logits, torch.bucketize(values, values.new_tensor(borders)))
            for logits, values, borders in parts
        ]
        return torch.stack(losses).sum()

    @torch.no_grad()
    def mean_loss(self, graphs: Graphs, scaling: Scaling) -> float:
        graphs = graphs.take(self.teaching(graphs))
        return float(
            np.mean([self.loss(*one).item() for one in self.batches(graphs, scaling, np.arange(len(graphs)))])
        )

    def teaching(self, graphs: Graphs) -> np.ndarray:
        return np.unique(graphs.node_graph[graphs.particle_id >= 0])

    @torch.inference_mode()
    def outputs(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return a row for each hit. Events run one by one, so that no bit depends on their neighbours."""
        events = self.tensor(scaling.apply(graphs)[0]).split(graphs.node_counts.tolist())
        rows = [self(hits[None])[0].cpu().numpy() for hits in events]
        return self.shape.decode(np.vstack([np.empty((0, self.shape.outputs), np.float32), *rows]))
