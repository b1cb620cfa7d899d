"""The network's own scores on a stream, slice by slice."""

from collections.abc import Iterator

import pandas as pd

from trackfpga.core.workers import Workers
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.fitted.plausibility import without_strange_tot
from trackfpga.methods.kalman.slices import Job, jobs_of
from trackfpga.methods.method import Output, method_of
from trackfpga.nn.model import Model


def edges_in_stream(
    model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers
) -> Iterator[Output]:
    """Yield the table of `predict` in pieces, with no event_id."""
    setup = setup_of(model.design.conditions)
    jobs = jobs_of(without_strange_tot(chunks, setup), setup)
    return workers.map(_edges_in_job, ((model, job, backend) for job in jobs))


def _edges_in_job(model: Model, job: Job, backend: str) -> Output:
    """Slices overlap, so an edge belongs to the one in whose own time its second hit lies."""
    (edges,), lost = method_of(model.design).predict(model, job.sliced(), backend)
    first, second = (edges[name].to_numpy() - job.first_row for name in ("hit_a", "hit_b"))
    own = (job.hits.time.to_numpy()[second] - job.grid.origin) // job.grid.length == edges.event_id
    hit_id = job.hits.hit_id.to_numpy()
    named = edges.assign(hit_a=hit_id[first], hit_b=hit_id[second])
    return Output([named[own].drop(columns="event_id")], lost)
