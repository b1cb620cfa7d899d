"""From ACTS's measurements, space points or simulated hits to a table of hits, with the truth beside them."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.table_reading import read_numbers
from trackfpga.detectors.acts import files, trees
from trackfpga.detectors.acts.ids import BARCODE, GEOMETRY, packed, particle_ids, unpacked
from trackfpga.detectors.checks import Require, requirer, table_requirer, typed

POSITION = ["x", "y", "z"]
KINEMATICS = ("px", "py", "pz", "q")
SPLIT_BARCODE = {
    f"particle_id_{short}": name
    for short, name in zip(("pv", "sv", "part", "gen", "subpart"), BARCODE, strict=True)
}
"""The columns of newer CSV files, in place of one `particle_id`."""
LONG_IDS = ("geometry_id", "geometry_id_1", "particle_id")
IDS = (*LONG_IDS, *SPLIT_BARCODE, "measurement_id", "measurement_id_1", "hit_id", "bounds_type")
RENAMED = {
    **{f"{prefix}{axis}": axis for prefix in ("t", "global_", "rec_g") for axis in POSITION},
    **{"rec_loc0": "local0", "rec_loc1": "local1", "event_nr": "event_id"},
    **{"geometry_id_1": "geometry_id", "measurement_id_1": "measurement_id"},
}
FLAT_BOUNDS = (2, 4, 6, 7, 8, 10)
"""The values of `bounds_type` on which local coordinates are Cartesian."""


def read_acts(path: Path, truth: bool) -> tuple[pd.DataFrame, Require]:
    """Return `event_id, hit_id, x, y, z, geometry_id` and any truth, and what refuses a row of them."""
    beside = files.truth_files(path) if truth else {}
    if files.is_root(path):
        hits = _from_tree(path, truth)
    else:
        hits = _from_table(path, beside, truth).assign(event_id=files.event_number(path) or 0)
    place = "entry" if files.is_root(path) else "row"
    if "x" not in hits:
        hits = _placed(hits, path)
    require = requirer(hits, lambda row, column: f"{path}, {place} {hits.index[row]}, {column}")
    typed(hits[POSITION], (), require)
    require(~hits.duplicated(["event_id", "hit_id"]), "hit_id", "repeats. Give the file as ACTS wrote it.")
    table = hits[["event_id", "hit_id", *POSITION, "geometry_id"]]
    if "particle" in hits:
        table = table.assign(particle_id=particle_ids(hits), **_kinematics(hits, beside.get("particles")))
    return table, require


def _table(path: Path, required: tuple[str, ...], optional: tuple[str, ...] = ()) -> pd.DataFrame:
    raw = read_numbers(path, required=required, optional=optional, integers=IDS, unsigned=LONG_IDS)
    table = typed(raw, IDS, table_requirer(raw, path)).rename(columns=RENAMED | SPLIT_BARCODE)
    return (
        table.assign(**unpacked(table.particle_id.to_numpy(), BARCODE)) if "particle_id" in table else table
    )


def _barcode_columns(path: Path) -> tuple[str, ...]:
    return ("particle_id",) if "particle_id" in (files.names_in(path) or ()) else tuple(SPLIT_BARCODE)


def _from_table(path: Path, beside: dict[str, Path], truth: bool) -> pd.DataFrame:
    names = files.names_in(path) or frozenset()
    kind = files.kind_of(path)
    if kind == "hits":
        barcode = _barcode_columns(path) if truth and names & {"particle_id", *SPLIT_BARCODE} else ()
        hits = _table(path, ("geometry_id", "tx", "ty", "tz", *barcode), ("tpx", "tpy"))
        return hits.assign(hit_id=np.arange(len(hits)))
    if kind == "spacepoints":
        suffix = "_1" * ("measurement_id_1" in names)
        hits = _table(path, (f"measurement_id{suffix}", f"geometry_id{suffix}", *POSITION))
        hits["hit_id"] = np.arange(len(hits))
    else:
        place = ("local0", "local1") if files.is_local(path) else ("global_x", "global_y", "global_z")
        hits = _table(path, ("measurement_id", "geometry_id", *place))
        hits["hit_id"] = hits.measurement_id
    return _with_barcodes(hits, path, beside["map"], beside["hits"]) if beside else hits


def _with_barcodes(hits: pd.DataFrame, path: Path, map_path: Path, simulated_path: Path) -> pd.DataFrame:
    """A measurement of several particles counts for the first, and one of none is noise."""
    links = _table(map_path, ("measurement_id", "hit_id"))
    simulated = _table(simulated_path, ("geometry_id", *_barcode_columns(simulated_path)), ("tpx", "tpy"))
    first = links.groupby("measurement_id").hit_id.min()
    known = hits[hits.measurement_id.isin(first.index)]
    rows = first[known.measurement_id].to_numpy()
    within = ((rows >= 0) & (rows < len(simulated))).all()
    if not within or (simulated.geometry_id.to_numpy()[rows] != known.geometry_id).any():
        raise InputError(
            f"{map_path} does not lead from {path.name} to the same modules in {simulated_path.name}. "
            "One is cut short, sorted, or of another run: give them as ACTS wrote them, or move the map away."
        )
    truth = simulated.drop(columns="geometry_id").iloc[rows].set_axis(known.index)
    return hits.join(truth.reindex(hits.index, fill_value=0))


def _from_tree(path: Path, truth: bool) -> pd.DataFrame:
    if files.kind_of(path) == "hits":
        hits = trees.read_crossings(
            path, ("event_id", "geometry_id", "tx", "ty", "tz"), ("tpx", "tpy"), truth
        )
    else:
        place = ("rec_loc0", "rec_loc1") if files.is_local(path) else ("rec_gx", "rec_gy", "rec_gz")
        required = ("event_nr", "volume_id", "layer_id", "surface_id", *place)
        hits = trees.read_crossings(path, required, ("extra_id",), truth)
        hits["geometry_id"] = packed(hits.reindex(columns=list(GEOMETRY), fill_value=0), GEOMETRY)
    hits = hits.rename(columns=RENAMED)
    return hits.assign(hit_id=hits.groupby("event_id").cumcount())


def _placed(hits: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Turn positions within modules into global ones. One that a strip does not measure is its middle."""
    if not (surfaces_path := files.surfaces_file(path)):
        raise InputError(
            f"{path} has positions within modules only. Put the detectors.csv of ACTS's "
            "CsvTrackingGeometryWriter beside it, or give the space points or the simulated hits."
        )
    surfaces = _surfaces(surfaces_path, surfaces_path.stat().st_mtime_ns)
    rows = surfaces.index.get_indexer(hits.geometry_id)
    if (rows < 0).any():
        raise InputError(
            f"{surfaces_path} has no flat module {hits.geometry_id.iloc[rows.argmin()]}, which {path.name} "
            "needs. Give that run's detectors.csv, or its space points."
        )
    own = surfaces.iloc[rows].set_axis(hits.index)
    u, v = hits.local0.fillna(0), hits.local1.fillna(0)
    return hits.assign(**{a: own[f"c{a}"] + own[f"rot_{a}u"] * u + own[f"rot_{a}v"] * v for a in POSITION})


@lru_cache(1)
def _surfaces(path: Path, version: int) -> pd.DataFrame:
    placement = (name for axis in POSITION for name in (f"c{axis}", f"rot_{axis}u", f"rot_{axis}v"))
    table = _table(path, ("geometry_id", *placement), ("bounds_type",))
    flat = table[table.bounds_type.isin(FLAT_BOUNDS)] if "bounds_type" in table else table
    return flat.drop_duplicates("geometry_id").set_index("geometry_id")


def _kinematics(hits: pd.DataFrame, path: Path | None) -> dict[str, np.ndarray]:
    """Return each hit's particle's momentum and charge, with 0 for one that is not listed.

    With no file of particles there is only the pT, which is the highest at any of the particle's hits.
    """
    keys = ["event_id", *BARCODE]
    if path is None:
        if not {"tpx", "tpy"} <= set(hits):
            return {}
        return {
            "pt": hits.assign(pt=np.hypot(hits.tpx, hits.tpy)).groupby(keys).pt.transform("max").to_numpy()
        }
    if files.is_root(path):
        particles = trees.read_particles(path, KINEMATICS)
    else:
        particles = _table(path, (*_barcode_columns(path), *KINEMATICS))
        keys.remove("event_id")
    own = hits[keys].merge(particles.drop_duplicates(keys), "left", keys)[list(KINEMATICS)].fillna(0)
    return {name: column.to_numpy() for name, column in own.assign(pt=np.hypot(own.px, own.py)).items()}
