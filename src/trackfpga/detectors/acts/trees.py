"""The branches of ACTS's ROOT files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.detectors.acts.ids import BARCODE, Columns, unpacked

TREES = ("measurements", "hits", "particles")


@contextmanager
def _tree(path: Path) -> Iterator[Any]:
    """Yield the tree that has one of ACTS's usual names, else the only one, else an empty stand-in."""
    import uproot  # slow to import

    try:
        with path.open("rb") as stream, uproot.open(stream) as file:
            names = file.keys(cycle=False, recursive=False)
            trees = file.keys(cycle=False, recursive=False, filter_classname="TTree")
            only = trees if len(trees) == len(names) == 1 else []
            yield next((file[name] for name in (*TREES, *only) if name in names), {})
    except InputError:
        raise
    except Exception as error:  # a damaged file can raise anything in uproot
        reason = " ".join(str(error).split())[:120]
        raise InputError(f"{path} is cut short or is no ROOT file ({reason}). Write it again.") from error


def branch_names(path: Path) -> list[str]:
    with _tree(path) as tree:
        return list(tree.keys())


def read_crossings(path: Path, required: Sequence[str], optional: Sequence[str], truth: bool) -> Columns:
    """Return a row for each entry, with the fields of its first particle's barcode if there are any."""
    with _tree(path) as tree:
        _require(tree, path, required)
        if tree.num_entries > limits.TABLE_ROWS:
            raise InputError(f"{path} has over {limits.TABLE_ROWS:,} entries, which is the limit. Split it.")
        columns = {name: tree[name].array(library="np") for name in (*required, *optional) if name in tree}
        if truth:
            columns |= _barcodes(tree, "barcode_", ("barcode", "particle_id"), lambda values: values)
            columns |= _barcodes(tree, "particles_", ("particles",), _first)
    return {name: _widened(values) for name, values in columns.items()}


def read_particles(path: Path, columns: Sequence[str]) -> Columns:
    """Return a row for each particle. The tree has an entry for each event."""
    import awkward as ak

    with _tree(path) as tree:
        _require(tree, path, ("event_id", *columns))
        lists = {name: tree[name].array() for name in columns}
        events = np.repeat(tree["event_id"].array(library="np"), ak.num(lists[columns[0]]).to_numpy())
        table = {name: ak.flatten(values).to_numpy() for name, values in lists.items()}
        barcodes = _barcodes(tree, "", ("particle_id",), ak.flatten)
        if not barcodes:
            _require(tree, path, list(BARCODE))
    table |= {"event_id": events} | barcodes
    return {name: _widened(values) for name, values in table.items()}


def _require(tree: Any, path: Path, names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in tree]:
        raise InputError(f"{path} has no branch {', '.join(missing)}. Give the file as ACTS wrote it.")


def _barcodes(tree: Any, prefix: str, whole_names: Sequence[str], one_a_row: Any) -> Columns:
    """Releases differ: a barcode is a branch for each field, a list of its five fields, or one number."""
    import awkward as ak

    if all(prefix + name in tree for name in BARCODE):
        return {name: _filled(one_a_row(tree[prefix + name].array())) for name in BARCODE}
    if not (present := [name for name in whole_names if name in tree]):
        return {}
    whole = one_a_row(tree[present[0]].array())
    if whole.ndim == 1:
        return unpacked(_widened(_filled(whole)), BARCODE)
    fields = ak.pad_none(whole, len(BARCODE))
    return {name: _filled(fields[:, place]) for place, name in enumerate(BARCODE)}


def _first(lists: Any) -> Any:
    import awkward as ak

    return ak.firsts(lists)


def _filled(values: Any) -> np.ndarray:
    """`awkward.fill_none` would turn uint64 into floats."""
    return np.ma.filled(values.to_numpy(), 0)


def _widened(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
