"""The candidates of a stream with truth: what the network learns from, and what each stage loses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Design
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.detectors.panda.conditions import Setup, setups_of
from trackfpga.detectors.panda.stream import with_run_wide_particles
from trackfpga.methods.fitted.metrics import MEASURED_WITHIN
from trackfpga.methods.online.loading import condition_values, cut_values
from trackfpga.methods.online.optics import Q_OVER_P_UNIT
from trackfpga.methods.online.registers import REGISTERS
from trackfpga.methods.online.running import values_of
from trackfpga.methods.online.stages.choice import FEATURE_BITS
from trackfpga.methods.online.stages.tracker import tracker
from trackfpga.methods.online.traffic import Traffic, as_played
from trackfpga.methods.online.unpacking import hit_rows, unwrapped
from trackfpga.nn.metrics import GHOST_BELOW_PURITY

PAUSE_NS = 10_000.0


class Candidates(NamedTuple):
    first_hit: np.ndarray
    """The row of a candidate's first hit of its commonest particle."""
    pure: np.ndarray


class Surveyed(NamedTuple):
    stages: dict[str, Candidates]
    """Those that pass stations 1-2, 3-4 and 5-6. The rest is of the last."""
    features: np.ndarray
    true: np.ndarray
    """It is pure, and its q/p is right."""


def streams_of(hits: pd.DataFrame, design: Design) -> Iterator[tuple[pd.DataFrame, Setup]]:
    """Yield a sample's bursts as one stream for each setting of the magnets.

    Where a sample has several rates, the time begins anew for each, and here they follow one another.
    """
    if "time" not in hits or hits.time.isna().any():
        raise InputError(
            f"{design.name} takes the triggerless stream, and these are framed events. Give it a table of "
            "tube_id and time, or set `simulation.rate`. For framed events, use panda-fts."
        )
    for rows, setup in setups_of(hits, design.conditions):
        own = hits.iloc[rows].reset_index(drop=True)
        step = np.diff(own.time, prepend=own.time.min())
        shift = np.cumsum(np.where(step < 0, np.ceil(PAUSE_NS - step), 0))
        moved = {name: own[name] + shift for name in ("time", "t0") if name in own}
        if "collision_id" in own:
            moved["collision_id"] = own.groupby([shift, own.collision_id]).ngroup()
        yield own.assign(hit_id=own.index, **moved), setup


def survey(stream: pd.DataFrame, setup: Setup, design: Design) -> Surveyed:
    """No weight is needed for this."""
    chip = tracker()
    stream = stream.assign(time=as_played(stream.time.to_numpy()))
    writes = REGISTERS.writes(condition_values(setup) | cut_values(design.online.cuts))
    traffic = Traffic.of(stream.tube_id.to_numpy(), stream.time.to_numpy(), writes)
    words = {name: [word for part in own.parts for word in part.words] for name, own in chip.steps.items()}
    wanted = [chip.fields["q_over_p"], *chip.features.values()]
    wanted += [wire for name, own in chip.steps.items() for wire in (own.valid, own.start, *words[name])]
    run, found = values_of(traffic, wanted)
    values = dict(zip(wanted, found, strict=True))

    particle = with_run_wide_particles(stream).particle_id
    stages = {}
    for name, own in chip.steps.items():
        passing = values[own.valid] > 0
        start = unwrapped(values[own.start], run.cycles(own.start) + traffic.epoch)[passing]
        named = np.column_stack([values[word][passing] for word in words[name]])
        stages[name] = _matched(hit_rows(named, start, stream, setup), particle.to_numpy())
    first_hit, pure = stages["back"]
    truth = stream.reindex(columns=["px", "py", "pz", "charge"], fill_value=0).to_numpy()[first_hit]
    fitted = values[chip.fields["q_over_p"]][passing] * Q_OVER_P_UNIT
    charge = np.where(truth[:, 3], truth[:, 3], np.sign(fitted))
    right = np.abs(fitted * np.linalg.norm(truth[:, :3], axis=1) * charge - 1) <= MEASURED_WITHIN
    features = np.column_stack([values[wire][passing] for wire in chip.features.values()])
    return Surveyed(stages, features.clip(0, 2**FEATURE_BITS - 1), pure & right)


def _matched(rows: np.ndarray, particle: np.ndarray) -> Candidates:
    owners = np.append(particle, -1)[rows]
    shared = np.column_stack([(owners == own[:, None]).sum(axis=1) * (own >= 0) for own in owners.T])
    first_hit = np.take_along_axis(rows, shared.argmax(axis=1)[:, None], 1)[:, 0]
    return Candidates(
        first_hit, shared.max(axis=1, initial=0) >= GHOST_BELOW_PURITY * (rows >= 0).sum(axis=1).clip(1)
    )


def candidate_graphs(hits: pd.DataFrame, design: Design) -> Graphs:
    streams = streams_of(hits, design)
    return Graphs.concatenate([as_graphs(own, survey(own, setup, design)) for own, setup in streams])


def as_graphs(stream: pd.DataFrame, surveyed: Surveyed) -> Graphs:
    """A candidate is a node with an edge to itself, which has its features. Its graph is its burst."""
    event_id = stream.event_id.to_numpy()[surveyed.stages["back"].first_hit]
    order = np.argsort(event_id, kind="stable")
    events, counts = np.unique(event_id, return_counts=True)
    places = np.arange(len(order))
    return Graphs(
        event_id=events,
        node_offsets=offsets_of(counts),
        edge_offsets=offsets_of(counts),
        hit_id=places,
        particle_id=np.full(len(order), -1),
        nodes=np.zeros((len(order), 0), np.float32),
        edges=surveyed.features[order].astype(np.float32),
        edge_index=np.stack([places, places]),
        edge_truth=surveyed.true[order],
    )
