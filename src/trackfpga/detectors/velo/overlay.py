"""Crowded events, made by laying several on top of one another."""

import re

import numpy as np
import pandas as pd


def overlaid(hits: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Deal the events of `hits` into piles of `count` at random. Piles count from 0; the last may be lower.

    Every hit and particle stays one of its own, so nearby hits do not merge as they would in a sensor.
    """
    event, events = pd.factorize(hits.event_id, sort=True)
    pile, level = np.divmod(rng.permutation(len(events))[event], count)
    particle = hits.particle_id.to_numpy()
    piled = hits.assign(event_id=pile, particle_id=np.where(particle >= 0, particle * count + level, -1))
    if "other_particles" in hits:
        others = hits.other_particles.fillna("").to_numpy(object, copy=True)
        for row in np.flatnonzero(others != ""):
            owners = re.findall(r"(\d+):(\d)", others[row])
            others[row] = " ".join(f"{int(owner) * count + level[row]}:{kind}" for owner, kind in owners)
        piled["other_particles"] = others
    piled = piled.sort_values("event_id", kind="stable", ignore_index=True)
    return piled.assign(hit_id=piled.groupby("event_id").cumcount())
