"""Connected components."""

import numpy as np

from trackfpga.core.compiling import compiled


def connected_components(edge_index: np.ndarray, nodes: int) -> np.ndarray:
    """Return each node's component. They count from 0, in the order of their first nodes.

    >>> connected_components(np.array([[3], [1]]), 4).tolist()
    [0, 1, 2, 1]
    """
    return _label(np.ascontiguousarray(edge_index, np.int64), nodes)


@compiled
def _label(edge_index: np.ndarray, nodes: int) -> np.ndarray:
    parent = np.arange(nodes)
    for edge in range(edge_index.shape[1]):
        a = _root(parent, edge_index[0, edge])
        b = _root(parent, edge_index[1, edge])
        parent[max(a, b)] = min(a, b)
    component = np.empty(nodes, np.int32)
    count = 0
    for node in range(nodes):
        component[node] = count if parent[node] == node else component[parent[node]]
        count += parent[node] == node
    return component


@compiled
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
