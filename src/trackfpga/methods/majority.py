"""Figures of whole tracks that rest on whose hits a track mostly holds."""

import numpy as np
import pandas as pd

from trackfpga.core.keys import PARTICLE, TRACK
from trackfpga.core.ratios import ratio
from trackfpga.detectors.velo import geometry as velo
from trackfpga.nn.metrics import majorities

FEWEST_HITS, FEWEST_FIT_HITS = 3, 4


def majority_figures(hits: pd.DataFrame, track_id: np.ndarray) -> dict[str, float]:
    """A track holds a double majority if it shares over half of its hits, and of a particle's, with it.

    `efficiency` is the share of particles of three hits or more with such a track, and `ghost_rate` the
    share of tracks of three hits or more that are none. `trackml_score` is the majorities' share of each
    event's `weight`, averaged over events; without that column, all hits of particles weigh the same.
    `fit_accuracy` is the share of all hits that are in the majorities of such tracks of four hits or more.
    """
    table = hits[PARTICLE].assign(track_id=track_id, weight=hits.get("weight", (hits.particle_id >= 0) * 1.0))
    table = table.assign(
        track_hits=table.groupby(TRACK).weight.transform("size"),
        particle_hits=table.groupby(PARTICLE).weight.transform("size"),
    )
    tracks = majorities(table.event_id.to_numpy(), track_id, table.particle_id.to_numpy(), 1)
    good = table.merge(tracks.query("purity > 0.5 and coverage > 0.5")[[*TRACK, "particle_id"]])
    sought = table[(table.particle_id >= 0) & (table.particle_hits >= FEWEST_HITS)].groupby(PARTICLE).ngroups
    long_tracks = table[(table.track_id >= 0) & (table.track_hits >= FEWEST_HITS)].groupby(TRACK).ngroups
    weights = table.groupby("event_id").weight.sum()
    scores = good.groupby("event_id").weight.sum().reindex(weights.index, fill_value=0) / weights
    return {
        "particles": sought,
        "tracks": long_tracks,
        "efficiency": ratio(good[good.particle_hits >= FEWEST_HITS].groupby(PARTICLE).ngroups, sought),
        "ghost_rate": ratio(
            long_tracks - good[good.track_hits >= FEWEST_HITS].groupby(TRACK).ngroups, long_tracks
        ),
        "trackml_score": float(scores.mean()),
        "fit_accuracy": ratio((good.track_hits >= FEWEST_FIT_HITS).sum(), len(table)),
    }


def velo_figures(event_id: np.ndarray, track_id: np.ndarray, owners: pd.DataFrame) -> dict[str, float]:
    """A track of three hits or more matches the particle that gave most of them, if that is over 70%.

    A shared hit counts for each of its `owners`. Ghosts and clones are shares of all tracks.
    """
    sizes = pd.DataFrame({"event_id": event_id, "track_id": track_id}).query("track_id >= 0").value_counts()
    sizes = sizes[sizes >= FEWEST_HITS].rename("hits")
    shares = (
        owners.assign(track_id=track_id[owners.row]).groupby([*TRACK, "particle_id"]).size().rename("shared")
    )
    matches = shares.reset_index().merge(sizes.reset_index()).query("10 * shared > 7 * hits")
    matches = matches.sort_values("shared", ascending=False, kind="stable").drop_duplicates(TRACK)
    particles = owners.drop_duplicates(PARTICLE)
    found = particles.merge(matches[PARTICLE].drop_duplicates())
    sought, long = (
        [int((table.kind >= least).sum()) for table in (found, particles)]
        for least in (velo.SOUGHT, velo.LONG)
    )
    return {
        "particles": sought[1],
        "long_particles": long[1],
        "tracks": len(sizes),
        "efficiency": ratio(*sought),
        "long_efficiency": ratio(*long),
        "ghost_rate": ratio(len(sizes) - len(matches), len(sizes)),
        "clone_rate": ratio(len(matches) - len(found), len(sizes)),
    }
