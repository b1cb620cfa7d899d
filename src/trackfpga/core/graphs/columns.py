"""Many graphs as flat arrays with offsets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError

if TYPE_CHECKING:
    import networkx
    import torch_geometric.data


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """Return where each run starts, and then the total.

    >>> offsets_of(np.array([2, 0, 3]))
    array([0, 2, 2, 5])
    """
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the runs `start, start + 1, ...` of the given lengths, one after another.

    >>> ranges(np.array([5, 0]), np.array([2, 3]))
    array([5, 6, 0, 1, 2])
    """
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def numbered(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each id's rank, and the ids that occur. It is quick where equal ones come in runs.

    >>> numbered(np.array([7, 7, 3, 7]))
    (array([1, 1, 0, 1]), array([3, 7]))
    """
    firsts = np.flatnonzero(np.append(len(ids) > 0, ids[1:] != ids[:-1]))
    present, rank = np.unique(ids[firsts], return_inverse=True)
    return rank.repeat(np.diff(firsts, append=len(ids))), present


def truth_of(hits: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return the particle of each of `rows`; -1 without truth."""
    return hits.particle_id.to_numpy()[rows] if "particle_id" in hits else np.full(len(rows), -1)


@dataclass(frozen=True, eq=False)
class Graphs:
    """A graph for each event or sector. Graph g owns nodes `node_offsets[g]:node_offsets[g + 1]`.

    Triplets are edges of three nodes, and a transformer's events are graphs with no edges.

    Example:
        >>> three = pd.DataFrame({"event_id": 7, "hit_id": [0, 1, 2], "particle_id": [5, 5, 6]})
        >>> Graphs.from_pairs(three, [[0, 0], [1, 2]], nodes=[[0], [1], [4]], edges=[[1], [4]]).labels
        array([ True, False])
    """

    event_id: np.ndarray
    """Shape (graphs,)."""
    node_offsets: np.ndarray
    """Shape (graphs + 1,)."""
    edge_offsets: np.ndarray
    """Shape (graphs + 1,)."""
    hit_id: np.ndarray
    """Shape (nodes,). It names results, and never enters them."""
    particle_id: np.ndarray
    """Shape (nodes,); -1 for noise and for hits without truth."""
    nodes: np.ndarray
    """Unscaled features, shape (nodes, features)."""
    edges: np.ndarray
    """Unscaled features, shape (edges, features)."""
    edge_index: np.ndarray
    """Rows of `nodes`, shape (2, edges): the upstream sender, then the receiver. Sorted by receiver.

    A triplet has its last hit in a third row.
    """
    sector: np.ndarray | None = None
    """Shape (graphs,), from 1; None if events are whole."""
    targets: np.ndarray | None = None
    """Truth: the parameters of each node's track, shape (nodes, parameters). NaN for noise."""
    edge_truth: np.ndarray | None = None
    """The labels, shape (edges,), where `particle_id` cannot give them since particles share hits."""

    @classmethod
    def from_pairs(
        cls,
        hits: pd.DataFrame,
        pairs: np.ndarray,
        nodes: np.ndarray,
        edges: np.ndarray,
        sector: np.ndarray | None = None,
    ) -> Self:
        """Make graphs of a hit table, in an order that depends on the features alone.

        Args:
            hits: With `event_id`, `hit_id` and, for labels, `particle_id`.
            pairs: Row positions in `hits`, shape (2, edges): each edge's sender, then its receiver.
            nodes: Features of each hit, shape (hits, features).
            edges: Features of each pair, shape (edges, features).
            sector: Of each hit, from 1. An edge lies in its receiver's, with a copy of its sender if need be.
        """
        pairs, nodes, edges = np.asarray(pairs), np.asarray(nodes, np.float32), np.asarray(edges, np.float32)
        event, event_id = pd.factorize(hits.event_id.to_numpy(), sort=True)
        if pairs.dtype.kind != "i" or (pairs < 0).any() or (pairs >= len(hits)).any():
            raise InputError("An edge's ends must be integers that count the hits' rows from 0.")
        if (event[pairs[0]] != event[pairs[1]]).any():
            raise InputError("An edge joins two events. Pair hits within each event.")
        if not (np.isfinite(nodes).all() and np.isfinite(edges).all()):
            raise InputError("A feature of the graphs is not finite. Look for a division by zero.")
        sectors = 1 if sector is None else int(sector.max(initial=0)) + 1
        graph = event * sectors + (0 if sector is None else sector)
        order = np.lexsort(nodes.T[::-1])
        size = max(len(hits), 1)
        rank = np.argsort(order)
        ends = graph[pairs[1]] * size + rank[pairs]
        keys = np.union1d(graph * size + rank, ends[0])
        edge_index = np.searchsorted(keys, ends)
        rows = order[keys % size]
        by_receiver = np.lexsort(edge_index)
        present, node_counts = np.unique(keys // size, return_counts=True)
        node_offsets = offsets_of(node_counts)
        return cls(
            event_id=event_id[present // sectors],
            node_offsets=node_offsets,
            edge_offsets=np.searchsorted(edge_index[1, by_receiver], node_offsets),
            hit_id=hits.hit_id.to_numpy()[rows],
            particle_id=truth_of(hits, rows),
            nodes=nodes[rows],
            edges=edges[by_receiver],
            edge_index=edge_index[:, by_receiver],
            sector=None if sector is None else present % sectors,
        )

    def __post_init__(self) -> None:
        index = self.edge_index
        if index.dtype.kind != "i" or index.shape not in ((2, len(self.edges)), (3, len(self.edges))):
            raise InputError(f"edge_index is {index.dtype} {index.shape}. Give integers of shape (2, edges).")
        joined = np.flatnonzero(self.edge_counts)
        lowest, highest = (
            extreme.reduceat(index, self.edge_offsets[joined], 1) for extreme in (np.minimum, np.maximum)
        )
        if ((lowest < self.node_offsets[joined]) | (highest >= self.node_offsets[joined + 1])).any():
            raise InputError("edge_index points outside an edge's own graph. Count nodes across all graphs.")
        if (index[1, 1:] < index[1, :-1]).any():
            raise InputError("edge_index is not in the order that the firmware sums in. Sort it by receiver.")

    def __len__(self) -> int:
        return len(self.event_id)

    @property
    def node_counts(self) -> np.ndarray:
        return np.diff(self.node_offsets)

    @property
    def edge_counts(self) -> np.ndarray:
        return np.diff(self.edge_offsets)

    @property
    def node_graph(self) -> np.ndarray:
        """The graph of each node."""
        return np.repeat(np.arange(len(self)), self.node_counts)

    @property
    def edge_graph(self) -> np.ndarray:
        """The graph of each edge."""
        return np.repeat(np.arange(len(self)), self.edge_counts)

    @property
    def node_place(self) -> np.ndarray:
        """Each node's position within its graph."""
        return ranges(np.zeros(len(self), np.int64), self.node_counts)

    @property
    def local_edge_index(self) -> np.ndarray:
        """`edge_index`, counted from each graph's first node."""
        return self.edge_index - self.node_offsets[self.edge_graph]

    @property
    def labels(self) -> np.ndarray:
        """Whether each edge joins two hits of one particle."""
        if self.edge_truth is not None:
            return self.edge_truth
        first, *others = self.particle_id[self.edge_index]
        return (first == others).all(axis=0) & (first >= 0)

    def edge_hits(self) -> pd.DataFrame:
        """Return each edge's `event_id, hit_a, hit_b`, and a triplet's `hit_c`."""
        ends = dict(zip(("hit_a", "hit_b", "hit_c"), self.hit_id[self.edge_index], strict=False))
        return pd.DataFrame({"event_id": self.event_id[self.edge_graph]} | ends)

    def node_hits(self) -> pd.DataFrame:
        """Return each node's `event_id` and `hit_id`."""
        return pd.DataFrame({"event_id": self.event_id[self.node_graph], "hit_id": self.hit_id})

    def take(self, chosen: np.ndarray) -> Self:
        """Return the graphs at the given positions, in that order."""
        node_counts, edge_counts = self.node_counts[chosen], self.edge_counts[chosen]
        nodes = ranges(self.node_offsets[chosen], node_counts)
        edges = ranges(self.edge_offsets[chosen], edge_counts)
        node_offsets = offsets_of(node_counts)
        moved_by = np.repeat(node_offsets[:-1] - self.node_offsets[chosen], edge_counts)
        return replace(
            self,
            event_id=self.event_id[chosen],
            node_offsets=node_offsets,
            edge_offsets=offsets_of(edge_counts),
            hit_id=self.hit_id[nodes],
            particle_id=self.particle_id[nodes],
            nodes=self.nodes.take(nodes, axis=0),
            edges=self.edges.take(edges, axis=0),
            edge_index=self.edge_index.take(edges, axis=1) + moved_by,
            sector=None if self.sector is None else self.sector[chosen],
            targets=None if self.targets is None else self.targets[nodes],
            edge_truth=None if self.edge_truth is None else self.edge_truth[edges],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def joined(name: str) -> Any:
            arrays = [getattr(part, name) for part in parts]
            return None if any(array is None for array in arrays) else np.concatenate(arrays)

        starts = offsets_of(np.array([len(part.nodes) for part in parts]))
        return cls(
            **{name: joined(name) for name in ("event_id", "hit_id", "particle_id", "nodes", "edges")},
            **{name: joined(name) for name in ("sector", "targets", "edge_truth")},
            node_offsets=offsets_of(joined("node_counts")),
            edge_offsets=offsets_of(joined("edge_counts")),
            edge_index=np.hstack(
                [part.edge_index + start for part, start in zip(parts, starts, strict=False)]
            ),
        )

    def head(self, count: int) -> Self:
        """Return the first `count` graphs, or all if there are fewer."""
        return self.take(np.arange(min(count, len(self))))

    def of_events(self, event_ids: np.ndarray) -> Self:
        return self.take(np.flatnonzero(np.isin(self.event_id, event_ids)))

    def to_pyg(self, graph: int) -> "torch_geometric.data.Data":
        """Return one graph as PyG data, with the labels as `y`."""
        import torch
        from torch_geometric.data import Data

        one = self.take(np.array([graph]))
        return Data(
            x=torch.tensor(one.nodes, dtype=torch.float32),
            edge_index=torch.tensor(one.edge_index),
            edge_attr=torch.tensor(one.edges, dtype=torch.float32),
            y=torch.tensor(one.labels, dtype=torch.float32),
        )

    def to_networkx(self, graph: int) -> "networkx.DiGraph":
        """Return one graph with hit ids as its nodes; an edge's `row` is its place in that graph."""
        import networkx

        one = self.take(np.array([graph]))
        view = networkx.DiGraph()
        view.add_nodes_from(one.hit_id.tolist())
        view.add_edges_from(
            (a, b, {"row": row}) for row, (a, b) in enumerate(one.hit_id[one.edge_index].T.tolist())
        )
        return view

    def save(self, path: Path) -> None:
        np.savez(path, **{name: array for name, array in vars(self).items() if array is not None})

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)
