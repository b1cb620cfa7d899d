"""From hits to whole tracks: those of framed events at once, and those of a stream slice by slice."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.workers import Workers
from trackfpga.detectors.panda.conditions import SIMULATED_SETTING, Setup, setup_of, setups_of
from trackfpga.detectors.panda.stream import is_stream
from trackfpga.methods.fitted.plausibility import without_strange_tot
from trackfpga.methods.kalman.finder import Found, find_tracks
from trackfpga.methods.kalman.joining import Finding, joined_tables
from trackfpga.methods.kalman.seeds import classical_seeds, network_seeds
from trackfpga.methods.kalman.slices import GUARD, Job, jobs_of
from trackfpga.methods.kalman.stereo import stereo_graphs
from trackfpga.methods.kalman.straws import Straws, placed
from trackfpga.methods.method import Output, joined, score_graphs
from trackfpga.nn.model import Model

RESIDUALS = ["residual", "residual_error"]


def tracks_of(model: Model, hits: pd.DataFrame, backend: str = "torch") -> Found:
    """Find whole tracks with their residuals, by the finder that the model's `tracks.finder` names."""
    if not is_stream(hits):
        return tracks_in_events(model, hits, backend, residuals=True)
    rows = hits.assign(hit_id=np.arange(len(hits))).sort_values(["time", "tube_id"])
    on_tracks, tracks = joined(tracks_in_stream(model, [rows], backend, Workers(), residuals=True)).tables
    on_tracks = on_tracks.sort_values("hit_id")
    return Found(on_tracks.track_id.to_numpy(), tracks, on_tracks[RESIDUALS].to_numpy())


def tracks_in_events(model: Model, hits: pd.DataFrame, backend: str, *, residuals: bool = False) -> Found:
    track_id = np.full(len(hits), -1)
    misses = np.full((len(hits), 2), np.nan)
    tables = []
    # Nothing but what was measured goes on from here.
    hits = placed(
        hits.filter(["event_id", "x", "y", "layer_id", "iso", "tube_id", "time", "tot", SIMULATED_SETTING])
    )
    for rows, setup in setups_of(hits, model.design.conditions):
        rows = rows[setup.is_live(hits)[rows]]
        found = _tracks_in(
            model, hits if len(rows) == len(hits) else hits.iloc[rows], setup, backend, residuals
        )
        track_id[rows] = found.track_id
        misses[rows] = found.residuals
        momentum = np.nan if model.design.conditions.field_map else setup.beam_momentum
        found.tracks.insert(found.tracks.columns.get_loc("score") + 1, "beam_momentum", momentum)
        tables.append(found.tracks)
    return Found(track_id, pd.concat(tables, ignore_index=True), misses)


def _tracks_in(model: Model, hits: pd.DataFrame, setup: Setup, backend: str, residuals: bool) -> Found:
    """Hits with one wire and one isochrone or time count once, and all go to the same track."""
    tracks = model.design.tracks
    straws = Straws.of(hits, setup)
    if (copies := straws.copies).any():  # they would pass for a second track on top of the first
        found = _tracks_in(model, hits.iloc[straws.rows[~copies]], setup, backend, residuals)
        original = np.empty(len(hits), np.int64)
        original[straws.rows] = np.cumsum(~copies) - 1
        return Found(found.track_id[original], found.tracks, found.residuals[original])
    if tracks.finder == "classical":
        if backend != "torch":
            raise InputError(
                f"The classical finder has no network to run on `{backend}`. Leave out --backend."
            )
        return find_tracks(
            straws, classical_seeds(straws, tracks.classical), tracks.classical, residuals=residuals
        )
    graphs = stereo_graphs(straws, tracks.graph, setup)
    scores = score_graphs(model, {0: graphs}, backend)[0].values
    seeds = network_seeds(straws, graphs, scores, tracks.network)
    return find_tracks(straws, seeds, tracks.network, residuals=residuals)


def tracks_in_stream(
    model: Model, chunks: Iterable[pd.DataFrame], backend: str, workers: Workers, *, residuals: bool = False
) -> Iterator[Output]:
    """Yield the two tables in pieces."""
    setup = setup_of(model.design.conditions)
    jobs = jobs_of(without_strange_tot(iter(chunks), setup), setup)
    findings = workers.map(_find_in_job, ((model, job, backend, residuals) for job in jobs))
    return (Output(list(tables), Counter()) for tables in joined_tables(findings))


def _find_in_job(model: Model, job: Job, backend: str, residuals: bool) -> Finding:
    hits = job.sliced()
    found = tracks_in_events(model, hits, backend, residuals=residuals)
    tracks = found.tracks.reindex(columns=found.tracks.columns.union(["t0", "t0_error"], sort=False))
    firsts = np.searchsorted(tracks.event_id, hits.event_id)
    tracks = tracks[tracks.t0.between(-GUARD, job.grid.length + GUARD)].sort_values(["event_id", "t0"])
    place = np.full(len(found.tracks) + 1, -1)
    place[tracks.index] = np.arange(len(tracks))
    track = place[np.where(found.track_id >= 0, firsts + found.track_id, -1)]
    members = pd.DataFrame({"row": hits.hit_id, "track": track})
    if residuals:
        members[RESIDUALS] = found.residuals
    members = members[track >= 0].sort_values("track", kind="stable")
    tracks = tracks.assign(t0=tracks.t0 + job.grid.start(tracks.event_id.to_numpy())).drop(columns="event_id")
    until = float(job.grid.start(job.slices.stop)) - GUARD
    return Finding(job.first_row, job.hits.hit_id.to_numpy(), tracks, members, until)
