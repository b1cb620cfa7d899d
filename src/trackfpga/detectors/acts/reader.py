"""From ACTS's measurements, space points or simulated hits to a table of hits, with the truth beside them.

An event is often four small files, so the columns stay plain arrays until the end.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.table_reading import read_numbers
from trackfpga.detectors.acts import files, trees
from trackfpga.detectors.acts.ids import BARCODE, GEOMETRY, Columns, packed, particle_ids, unpacked
from trackfpga.detectors.checks import Require, requirer, table_requirer, typed

KINEMATICS = ("px", "py", "pz", "q")
SPLIT_BARCODE = {
    "particle_id_pv": "vertex_primary",
    "particle_id_sv": "vertex_secondary",
    "particle_id_part": "particle",
    "particle_id_gen": "generation",
    "particle_id_subpart": "sub_particle",
}
"""The columns of newer CSV files, in place of one `particle_id`."""
LONG_IDS = ("geometry_id", "geometry_id_1", "particle_id")
IDS = (*LONG_IDS, *SPLIT_BARCODE, "measurement_id", "measurement_id_1", "hit_id", "bounds_type")
RENAMED = {
    **{f"{prefix}{axis}": axis for prefix in ("t", "global_", "rec_g") for axis in "xyz"},
    **{"rec_loc0": "local0", "rec_loc1": "local1", "event_nr": "event_id"},
    **{"geometry_id_1": "geometry_id", "measurement_id_1": "measurement_id"},
    **SPLIT_BARCODE,
}
FLAT_BOUNDS = (2, 4, 6, 7, 8, 10)
"""The values of `bounds_type` on which local coordinates are Cartesian."""


def read_acts(path: Path, truth: bool) -> tuple[pd.DataFrame, Require]:
    """Return `event_id, hit_id, x, y, z, geometry_id` and any truth, and what refuses one of those rows."""
    beside = files.truth_files(path) if truth else {}
    hits = _from_tree(path, truth) if files.is_root(path) else _from_table(path, beside, truth)
    if "x" not in hits:
        hits |= _global_positions(hits, path)
    columns = {name: hits[name] for name in ("event_id", "hit_id", "x", "y", "z", "geometry_id")}
    if "particle" in hits:
        columns |= {"particle_id": particle_ids(hits)} | _kinematics(hits, beside.get("particles"))
    table = pd.DataFrame(columns)
    require = requirer(table, lambda row, name: f"{path}, {name} of hit {row}")
    for axis in "xyz":
        require(np.isfinite(hits[axis]), axis, "is not a finite number. Give the file as ACTS wrote it.")
    return table, require


def _table(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> Columns:
    raw = read_numbers(path, required=required, optional=optional, integers=IDS, unsigned=LONG_IDS)
    if any(name in IDS and kind != np.int64 for name, kind in raw.dtypes.items()):
        raw = typed(raw, IDS, table_requirer(raw, path))
    table = _renamed({str(name): column.to_numpy() for name, column in raw.items()})
    return table | unpacked(table.pop("particle_id"), BARCODE) if "particle_id" in table else table


def _renamed(columns: Columns) -> Columns:
    return {RENAMED.get(name, name): values for name, values in columns.items()}


def _barcode_columns(path: Path) -> tuple[str, ...]:
    return ("particle_id",) if "particle_id" in (files.names_in(path) or ()) else tuple(SPLIT_BARCODE)


def _from_table(path: Path, beside: dict[str, Path], truth: bool) -> Columns:
    names = files.names_in(path) or frozenset()
    kind = files.kind_of(path)
    if kind == "hits":
        barcode = _barcode_columns(path) if truth and names & {"particle_id", *SPLIT_BARCODE} else ()
        hits = _table(path, ("geometry_id", "tx", "ty", "tz", *barcode), ("tpx", "tpy") if barcode else ())
    elif kind == "spacepoints":
        suffix = "_1" * ("measurement_id_1" in names)
        hits = _table(path, (f"measurement_id{suffix}", f"geometry_id{suffix}", "x", "y", "z"))
    else:
        place = ("local0", "local1") if files.is_local(path) else ("global_x", "global_y", "global_z")
        hits = _table(path, ("measurement_id", "geometry_id", *place))
        hits["hit_id"] = hits["measurement_id"]
        if not pd.Index(hits["hit_id"]).is_unique:
            raise InputError(
                f"{path} repeats a measurement_id. Give a file for each event, as ACTS writes them."
            )
    if "map" in beside:
        hits |= _simulated_behind(hits, path, beside["map"], beside["hits"])
    count = len(hits["geometry_id"])
    return {"event_id": np.full(count, files.event_number(path) or 0), "hit_id": np.arange(count)} | hits


def _simulated_behind(hits: Columns, path: Path, map_path: Path, simulated_path: Path) -> Columns:
    """A measurement of several simulated hits counts for the first, and one of none is noise."""
    links = _table(map_path, ("measurement_id", "hit_id"))
    simulated = _table(simulated_path, ("geometry_id", *_barcode_columns(simulated_path)), ("tpx", "tpy"))
    module = simulated.pop("geometry_id")
    measurements, first = np.unique(links["measurement_id"], return_index=True)
    link = pd.Index(measurements).get_indexer(hits["measurement_id"])
    rows = _taken(links["hit_id"][first], link, -1)
    beyond = ((links["hit_id"] < 0) | (links["hit_id"] >= len(module))).any()
    if beyond or (_taken(module, rows) != hits["geometry_id"])[link >= 0].any():
        raise InputError(
            f"{map_path} does not lead from {path.name} to the same modules in {simulated_path.name}. "
            "One is cut short, sorted, or of another run: give them as ACTS wrote them, or move the map away."
        )
    return {name: _taken(values, rows) for name, values in simulated.items()}


def _taken(values: np.ndarray, rows: np.ndarray, absent: int = 0) -> np.ndarray:
    return pd.api.extensions.take(values, rows, allow_fill=True, fill_value=absent)


def _from_tree(path: Path, truth: bool) -> Columns:
    if files.kind_of(path) == "hits":
        hits = trees.read_crossings(
            path, ("event_id", "geometry_id", "tx", "ty", "tz"), ("tpx", "tpy"), truth
        )
    else:
        place = ("rec_loc0", "rec_loc1") if files.is_local(path) else ("rec_gx", "rec_gy", "rec_gz")
        required = ("event_nr", "volume_id", "layer_id", "surface_id", *place)
        hits = trees.read_crossings(path, required, ("extra_id",), truth)
        hits["geometry_id"] = packed({"extra_id": 0 * hits["volume_id"]} | hits, GEOMETRY)
    hits = _renamed(hits)
    return hits | {"hit_id": pd.Series(hits["event_id"]).groupby(hits["event_id"]).cumcount().to_numpy()}


def _global_positions(hits: Columns, path: Path) -> Columns:
    """The coordinate that a strip does not measure is that of its module's middle."""
    if not (surfaces_path := files.surfaces_file(path)):
        raise InputError(
            f"{path} has positions within modules only. Put the detectors.csv of ACTS's "
            "CsvTrackingGeometryWriter beside it, or give the space points or the simulated hits."
        )
    surfaces = _flat_surfaces(surfaces_path, surfaces_path.stat().st_mtime_ns)
    rows = surfaces.index.get_indexer(hits["geometry_id"])
    if (rows < 0).any():
        raise InputError(
            f"{surfaces_path} has no flat module {hits['geometry_id'][rows.argmin()]}, which {path.name} "
            "needs. Give that run's detectors.csv, or its space points."
        )
    own = {name: column.to_numpy()[rows] for name, column in surfaces.items()}
    u, v = np.nan_to_num([hits["local0"], hits["local1"]])
    return {axis: own[f"c{axis}"] + own[f"rot_{axis}u"] * u + own[f"rot_{axis}v"] * v for axis in "xyz"}


@lru_cache(1)
def _flat_surfaces(path: Path, version: int) -> pd.DataFrame:
    placement = (name for axis in "xyz" for name in (f"c{axis}", f"rot_{axis}u", f"rot_{axis}v"))
    table = pd.DataFrame(_table(path, ("geometry_id", *placement), ("bounds_type",)))
    flat = table[table.bounds_type.isin(FLAT_BOUNDS)] if "bounds_type" in table else table
    return flat.drop_duplicates("geometry_id").set_index("geometry_id")


def _kinematics(hits: Columns, path: Path | None) -> Columns:
    """Return the momentum and charge of each hit's particle, or 0 where it is not listed.

    With no file of particles there is only the pT, which is the highest at any of the particle's hits.
    """
    if path is None:
        if not {"tpx", "tpy"} <= set(hits):
            return {}
        by_particle = pd.Series(np.hypot(hits["tpx"], hits["tpy"])).groupby(
            [hits["event_id"], particle_ids(hits)]
        )
        return {"pt": by_particle.transform("max").to_numpy()}
    if files.is_root(path):
        particles = trees.read_particles(path, KINEMATICS)
    else:
        particles = _table(path, (*_barcode_columns(path), *KINEMATICS))
    both = {
        name: np.concatenate([particles[name], hits[name]])
        for name in ("event_id", *BARCODE)
        if name in particles
    }
    key, _ = pd.factorize(particle_ids(both))
    if "event_id" in both:
        key, _ = pd.factorize(both["event_id"] * len(key) + key)
    listed = len(particles["q"])
    row_of = np.full(len(key), -1)
    row_of[key[:listed]] = np.arange(listed)
    own = {name: _taken(particles[name], row_of[key[listed:]]) for name in KINEMATICS}
    return own | {"pt": np.hypot(own["px"], own["py"])}
