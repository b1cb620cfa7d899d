"""The fields of ACTS's 64-bit ids. Their bits are kept in int64, and never pass through a float."""

from collections.abc import Mapping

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


def unpacked(ids: np.ndarray, fields: Fields) -> dict[str, np.ndarray]:
    """Return each field's values.

    >>> unpacked(np.array([576460889742400512]), GEOMETRY)["volume_id"]
    array([8])
    """
    return {name: ids >> lowest & (1 << width) - 1 for name, (lowest, width) in fields.items()}


def packed(table: pd.DataFrame, fields: Fields) -> np.ndarray:
    shifted = [table[name].to_numpy(np.int64) << lowest for name, (lowest, _) in fields.items()]
    return np.bitwise_or.reduce(shifted)


def particle_ids(barcodes: pd.DataFrame) -> np.ndarray:
    """Return the barcodes as one number each, and -1 for the empty one.

    If one does not fit into 63 bits, all are numbered from 0 instead.
    """
    ids = packed(barcodes, BARCODE)
    fits = all((barcodes[name] == values).all() for name, values in unpacked(ids, BARCODE).items())
    if not fits or (ids < 0).any():
        ids = barcodes.groupby(list(BARCODE)).ngroup().to_numpy()
    return np.where(barcodes[list(BARCODE)].any(axis="columns"), ids, -1)


def layer_keys(hits: pd.DataFrame) -> np.ndarray:
    """Return each hit's volume and layer as one number, which rises with both."""
    fields = unpacked(hits.geometry_id.to_numpy(), GEOMETRY)
    return layer_key(fields["volume_id"], fields["layer_id"])


def layer_key(volume_id: np.ndarray, layer_id: np.ndarray) -> np.ndarray:
    return volume_id << GEOMETRY["layer_id"][1] | layer_id
