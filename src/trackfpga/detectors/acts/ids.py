"""The fields of ACTS's 64-bit ids. Their bits are kept in int64, and never pass through a float."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

GEOMETRY = {"volume_id": (56, 8), "layer_id": (36, 12), "surface_id": (8, 20), "extra_id": (0, 8)}
BARCODE = {
    "vertex_primary": (52, 12),
    "vertex_secondary": (40, 12),
    "particle": (24, 16),
    "generation": (16, 8),
    "sub_particle": (0, 16),
}
"""The lowest bit and the width of each field. Newer releases write a barcode's fields apart."""
Fields = Mapping[str, tuple[int, int]]
Columns = dict[str, np.ndarray]


def unpacked(ids: np.ndarray, fields: Fields) -> Columns:
    """Return each field's values.

    >>> unpacked(np.array([576460889742400512]), GEOMETRY)["volume_id"]
    array([8])
    """
    return {name: ids >> lowest & (1 << width) - 1 for name, (lowest, width) in fields.items()}


def packed(columns: Columns, fields: Fields) -> np.ndarray:
    return np.bitwise_or.reduce([columns[name] << lowest for name, (lowest, _) in fields.items()])


def particle_ids(columns: Columns) -> np.ndarray:
    """Return the barcodes as one number each, and -1 for the empty one.

    If one does not fit into 63 bits, all are numbered from 1 instead.
    """
    fields = np.array([columns[name] for name in BARCODE])
    ids = packed(columns, BARCODE)
    if (ids < 0).any() or not np.array_equal(list(unpacked(ids, BARCODE).values()), fields):
        ids = np.unique(fields, axis=1, return_inverse=True)[1].ravel() + 1
    return np.where(fields.any(axis=0), ids, -1)


def layer_keys(hits: pd.DataFrame) -> np.ndarray:
    """Return each hit's volume and layer as one number, which rises with both."""
    fields = unpacked(hits.geometry_id.to_numpy(), GEOMETRY)
    return layer_key(fields["volume_id"], fields["layer_id"])


def layer_key(volume_id: Any, layer_id: Any) -> Any:
    return volume_id << GEOMETRY["layer_id"][1] | layer_id
