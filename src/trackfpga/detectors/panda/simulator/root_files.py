"""Write simulated hits as a pair of ROOT files in PandaRoot's branch layout."""

from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import uproot

from trackfpga.config import Conditions, Simulation
from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file
from trackfpga.detectors.panda import pandaroot
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.simulator.events import simulate_chunks

EVENTS_PER_BASKET = 2000


def simulate_to_root(
    settings: Simulation, seed: int, prefix: Path, conditions: Conditions | None = None
) -> tuple[Path, Path]:
    """Write the events of `simulate_hits` in bounded memory. Return PREFIX_sim.root and PREFIX_digi.root."""
    if settings.beam_momenta:
        raise InputError(
            "A file holds one magnet setting. Set `conditions.beam_momentum`, not `beam_momenta`."
        )
    conditions = conditions or Conditions()
    return _write_pair(simulate_chunks(settings, seed, conditions), prefix, conditions)


def write_root(hits: pd.DataFrame, prefix: Path, events: int) -> tuple[Path, Path]:
    """Write hits from `simulate_hits` as `events` entries. Return PREFIX_sim.root and PREFIX_digi.root."""
    if not hits.event_id.between(0, events - 1).all():
        raise ValueError(f"event_id must be from 0 to {events - 1} to fit {events} entries")
    hits = hits.sort_values(["event_id", "hit_id"])
    baskets = [
        range(events)[start : start + EVENTS_PER_BASKET] for start in range(0, events, EVENTS_PER_BASKET)
    ]
    chunks = ((ids, hits.iloc[slice(*hits.event_id.searchsorted([ids.start, ids.stop]))]) for ids in baskets)
    return _write_pair(chunks, prefix, Conditions())


def _write_pair(
    chunks: Iterable[tuple[range, pd.DataFrame]], prefix: Path, conditions: Conditions
) -> tuple[Path, Path]:
    sim, digi = Path(f"{prefix}{pandaroot.SIM_ENDING}"), Path(f"{prefix}{pandaroot.DIGI_ENDING}")
    with (
        atomic_file(digi) as partial_digi,
        atomic_file(sim) as partial_sim,
        uproot.recreate(partial_digi.open("w+b"), compression=uproot.ZSTD(1)) as digi_file,
        uproot.recreate(partial_sim.open("w+b"), compression=uproot.ZSTD(1)) as sim_file,
    ):
        digi_tree = _make_tree(digi_file, pandaroot.HITS)
        sim_tree = _make_tree(sim_file, pandaroot.POINTS, pandaroot.PARTICLES)
        for event_ids, hits in chunks:
            from_particle = hits.particle_id != pandaroot.NOISE
            hits = hits.assign(
                point=(from_particle.groupby(hits.event_id).cumsum() - 1).where(
                    from_particle, pandaroot.NOISE
                ),
                iso_error=setup_of(conditions).isochrone_error(hits.iso.to_numpy()),
                true_z=hits.z,
            )
            points = hits[from_particle]
            digi_tree.extend(_entries(pandaroot.HITS, hits, event_ids))
            sim_tree.extend(
                _entries(pandaroot.POINTS, points, event_ids)
                | _entries(pandaroot.PARTICLES, _particles(points), event_ids)
            )
    return sim, digi


def _particles(points: pd.DataFrame) -> pd.DataFrame:
    """A particle's id is its place in the entry, so one that left no hit has a row too, with no species."""
    counts = points.groupby("event_id").particle_id.max() + 1
    every = pd.DataFrame({"event_id": counts.index.repeat(counts)})
    every["particle_id"] = every.groupby("event_id").cumcount()
    species = points.reindex(columns=["event_id", "particle_id", "pdg"]).drop_duplicates()
    return every.merge(species, how="left").fillna(0)


def _make_tree(file: uproot.WritableDirectory, *branches: str) -> uproot.WritableTree:
    records = {
        branch: ", ".join(f"{field}: {dtype}" for field, dtype in pandaroot.FIELDS[branch].values())
        for branch in branches
    }
    return file.mktree(
        pandaroot.TREES[0],
        {branch: f"var * {{{record}}}" for branch, record in records.items()},
        counter_name=lambda counted: f"{counted}_",
        field_name=lambda outer, inner: f"{outer}.{inner}",
    )


def _entries(branch: str, rows: pd.DataFrame, event_ids: range) -> dict[str, ak.Array]:
    fields = pandaroot.FIELDS[branch]
    records = ak.zip({field: rows[column].to_numpy(dtype) for column, (field, dtype) in fields.items()})
    counts = np.bincount(rows.event_id - event_ids.start, minlength=len(event_ids))
    return {branch: ak.unflatten(records, counts)}
