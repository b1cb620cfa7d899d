"""Which particle each fitted track is, and how far its fit lies from the truth."""

import numpy as np
import pandas as pd

from trackfpga.core.keys import PARTICLE, TRACK
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.hits import MORE_TRUTH
from trackfpga.detectors.panda.stream import is_stream, with_run_wide_particles
from trackfpga.nn.metrics import GHOST_BELOW_PURITY

MIN_PZ, MIN_LAYERS = 0.5, 24
"""Of a particle that should be found."""
LONG_LAYERS = 12
"""A long particle has so many in stations 1-2, and as many in stations 5-6."""
MIN_HITS, MIN_COVERAGE = 12, 0.8
PULLED = ("q_over_p", "tx", "ty")


def match_tracks(hits: pd.DataFrame, on_tracks: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each track, and one with track_id -1 for each wanted particle that has no pure track.

    `on_tracks` and `fits` are the tables of `fit_tracks`, and a hit may be on several tracks. A stream counts
    as the one event 0. docs/tracks.md lists the columns. Truth that the hits lack is NaN.
    """
    if is_stream(hits):
        places = geometry.tubes()[["tube_id", "layer_id", "x", "z"]]
        hits = with_run_wide_particles(hits.rename(columns={"t0": "true_t0"})).merge(places, how="left")
        hits, on_tracks, fits = (table.assign(event_id=0) for table in (hits, on_tracks, fits))
    hits = hits.assign(**{name: hits.get(name, 0) for name in MORE_TRUTH})
    hits = hits[hits.particle_id >= 0].sort_values("layer_id", kind="stable")
    truth = ["particle_id", "px", "py", "pz", "charge", *hits.columns.intersection(["true_t0"])]
    members = on_tracks.loc[on_tracks.track_id >= 0, ["event_id", "hit_id", "track_id"]]
    of_particles = hits[["event_id", "hit_id", *truth]].merge(members)
    first_hits = of_particles.drop_duplicates([*TRACK, "particle_id"]).drop(columns="hit_id")
    tracks = _majorities(hits, members, of_particles).merge(first_hits, how="left")
    tracks = _with_truth(tracks.merge(fits, how="left", on=TRACK))

    particles = _particles(hits)
    pure = tracks.loc[tracks.purity >= GHOST_BELOW_PURITY, [*PARTICLE, "track_id"]]
    missed = particles[particles.wanted].merge(pure, how="left").query("track_id.isna()")[PARTICLE]
    rows = pd.concat([tracks, missed.assign(track_id=-1)]).merge(particles, how="left")
    return rows.assign(
        pdg=rows.pdg.fillna(0).astype(np.int64),
        wanted=rows.wanted.eq(True),
        long=rows.long.eq(True),
        found=(rows.purity >= GHOST_BELOW_PURITY) & (rows.coverage >= MIN_COVERAGE),
    ).sort_values(TRACK, kind="stable", ignore_index=True)


def _majorities(hits: pd.DataFrame, members: pd.DataFrame, of_particles: pd.DataFrame) -> pd.DataFrame:
    """Return each track that is long enough, with its commonest particle. One of noise alone has -1."""
    sizes = members.groupby(TRACK).size().rename("size")
    shared = of_particles.groupby([*TRACK, "particle_id"]).size().rename("shared").reset_index()
    commonest = shared.sort_values("shared", kind="stable").drop_duplicates(TRACK, keep="last")
    commonest = commonest.join(hits.groupby(PARTICLE).size().rename("left"), on=PARTICLE)
    rows = sizes[sizes >= MIN_HITS].reset_index().merge(commonest, how="left")
    return rows[TRACK].assign(
        particle_id=rows.particle_id.fillna(-1).astype(np.int64),
        purity=(rows.shared / rows["size"]).fillna(0),
        coverage=(rows.shared / rows.left).fillna(0),
    )


def _particles(hits: pd.DataFrame) -> pd.DataFrame:
    """Not all truth has y, so a particle's `angle` is that of its first hit in the top view, in degrees."""
    hits = hits.assign(
        angle=np.degrees(np.arctan2(hits.x.abs(), hits.z)),
        before=hits.layer_id.where(hits.layer_id <= 16),
        after=hits.layer_id.where(hits.layer_id > 32),
    )
    rows = hits.groupby(PARTICLE, as_index=False).agg(
        pdg=("pdg", "first"),
        mean_pz=("pz", "mean"),
        angle=("angle", "first"),
        layers=("layer_id", "nunique"),
        before=("before", "nunique"),
        after=("after", "nunique"),
    )
    rows["wanted"] = (rows.mean_pz >= MIN_PZ) & (rows.layers >= MIN_LAYERS)
    rows["long"] = rows.wanted & (rows.before >= LONG_LAYERS) & (rows.after >= LONG_LAYERS)
    return rows.drop(columns=["before", "after"])


def _with_truth(tracks: pd.DataFrame) -> pd.DataFrame:
    """The truth is that of the particle's first hit on the track. The fit fills in a direction or a sign."""
    has_direction = (tracks.px != 0) | (tracks.py != 0)
    tracks["true_tx"] = (tracks.px / tracks.pz).where(has_direction)
    tracks["true_ty"] = (tracks.py / tracks.pz).where(has_direction)
    secant = np.sqrt(1 + tracks.true_tx.fillna(tracks.tx) ** 2 + tracks.true_ty.fillna(tracks.ty) ** 2)
    tracks["true_p"] = tracks.pz.abs() * secant
    tracks["true_charge"] = tracks.charge.where(tracks.charge != 0)
    tracks["true_q_over_p"] = tracks.true_charge.fillna(np.sign(tracks.q_over_p)) / tracks.true_p
    for name in PULLED:
        error = np.sqrt(tracks.get(f"cov_{name}_{name}", np.nan))
        tracks[f"pull_{name}"] = (tracks[name] - tracks[f"true_{name}"]) / error
    if "true_t0" in tracks:
        tracks["pull_t0"] = (tracks.t0 - tracks.true_t0) / tracks.get("t0_error", np.nan)
    return tracks.drop(columns=["px", "py", "pz", "charge", *tracks.filter(like="cov_")])
