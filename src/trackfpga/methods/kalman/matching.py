"""Which particle each fitted track is, and how far its fit lies from the truth."""

import numpy as np
import pandas as pd

from trackfpga.detectors.panda.hits import MORE_TRUTH
from trackfpga.methods.kalman.finder import Found
from trackfpga.nn.metrics import GHOST_BELOW_PURITY, majorities

MIN_PZ, MIN_LAYERS = 0.5, 24
"""Of a particle that should be found."""
LONG_LAYERS = 12
"""A long particle has so many in stations 1-2, and as many in stations 5-6."""
MIN_HITS, MIN_COVERAGE = 12, 0.8
PULLED = ("q_over_p", "tx", "ty")
PARTICLE, TRACK = ["event_id", "particle_id"], ["event_id", "track_id"]


def match_tracks(hits: pd.DataFrame, found: Found) -> pd.DataFrame:
    """Return a row for each track, and one with track_id -1 for each wanted particle that has no pure track.

    docs/tracks.md lists the columns. Truth that the hits lack is NaN.
    """
    hits = hits.assign(**{name: hits.get(name, 0) for name in MORE_TRUTH}, track_id=found.track_id)
    tracks = majorities(hits.event_id.to_numpy(), found.track_id, hits.particle_id.to_numpy(), MIN_HITS)
    tracks["particle_id"] = tracks.particle_id.clip(lower=-1)
    hits = hits[hits.particle_id >= 0].sort_values("layer_id", kind="stable")
    first_hits = hits.drop_duplicates([*TRACK, "particle_id"])[
        [*TRACK, "particle_id", "px", "py", "pz", "charge"]
    ]
    tracks = _with_truth(tracks.merge(first_hits, how="left").merge(found.tracks, how="left"))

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
        tracks[f"pull_{name}"] = (tracks[name] - tracks[f"true_{name}"]) / np.sqrt(
            tracks[f"cov_{name}_{name}"]
        )
    return tracks.drop(columns=["px", "py", "pz", "charge", *tracks.filter(like="cov_")])
