"""Write simulated hits as a pair of ROOT files in PandaRoot's branch layout."""

from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import uproot

from trackfpga.config import Simulation
from trackfpga.core.files import whole_file
from trackfpga.detectors.panda import geometry as panda
from trackfpga.detectors.panda import pandaroot
from trackfpga.detectors.panda.simulator.events import simulate_chunks

EVENTS_PER_BASKET = 2000


def simulate_to_root(settings: Simulation, seed: int, prefix: Path) -> tuple[Path, Path]:
    """Write the events of `simulate_hits` in bounded memory. Return PREFIX_sim.root and PREFIX_digi.root."""
    return _write_pair(simulate_chunks(settings, seed), prefix)


def write_root(hits: pd.DataFrame, prefix: Path, events: int) -> tuple[Path, Path]:
    """Write hits from `simulate_hits` as `events` entries. Return PREFIX_sim.root and PREFIX_digi.root."""
    if not hits.event_id.between(0, events - 1).all():
        raise ValueError(f"event_id must be from 0 to {events - 1} to fit {events} entries")
    hits = hits.sort_values(["event_id", "hit_id"])
    baskets = [
        range(events)[start : start + EVENTS_PER_BASKET] for start in range(0, events, EVENTS_PER_BASKET)
    ]
    chunks = ((ids, hits.iloc[slice(*hits.event_id.searchsorted([ids.start, ids.stop]))]) for ids in baskets)
    return _write_pair(chunks, prefix)


def _write_pair(chunks: Iterable[tuple[range, pd.DataFrame]], prefix: Path) -> tuple[Path, Path]:
    sim, digi = Path(f"{prefix}{pandaroot.SIM_ENDING}"), Path(f"{prefix}{pandaroot.DIGI_ENDING}")
    with (
        whole_file(digi) as partial_digi,
        whole_file(sim) as partial_sim,
        uproot.recreate(partial_digi.open("w+b"), compression=uproot.ZSTD(1)) as digi_file,
        uproot.recreate(partial_sim.open("w+b"), compression=uproot.ZSTD(1)) as sim_file,
    ):
        digi_tree = _make_tree(digi_file, pandaroot.HITS, pandaroot.HIT_FIELDS)
        sim_tree = _make_tree(sim_file, pandaroot.POINTS, pandaroot.POINT_FIELDS)
        for event_ids, hits in chunks:
            from_particle = hits.particle_id != pandaroot.NOISE
            hits = hits.assign(
                point=(from_particle.groupby(hits.event_id).cumsum() - 1).where(
                    from_particle, pandaroot.NOISE
                ),
                iso_error=panda.isochrone_error(hits.iso.to_numpy()),
                true_z=hits.z,
            )
            digi_tree.extend({pandaroot.HITS: _entries(hits, event_ids, pandaroot.HIT_FIELDS)})
            sim_tree.extend(
                {pandaroot.POINTS: _entries(hits[from_particle], event_ids, pandaroot.POINT_FIELDS)}
            )
    return sim, digi


def _make_tree(
    file: uproot.WritableDirectory, branch: str, fields: dict[str, tuple[str, str]]
) -> uproot.WritableTree:
    record = ", ".join(f"{field}: {dtype}" for field, dtype in fields.values())
    return file.mktree(
        pandaroot.TREES[0],
        {branch: f"var * {{{record}}}"},
        counter_name=lambda counted: f"{counted}_",
        field_name=lambda outer, inner: f"{outer}.{inner}",
    )


def _entries(rows: pd.DataFrame, event_ids: range, fields: dict[str, tuple[str, str]]) -> ak.Array:
    records = ak.zip({field: rows[column].to_numpy(dtype) for column, (field, dtype) in fields.items()})
    return ak.unflatten(records, np.bincount(rows.event_id - event_ids.start, minlength=len(event_ids)))
