"""Hit ids that say nothing of the truth."""

import numpy as np
import pandas as pd


def numbered_at_random(hits: pd.DataFrame, rng: np.random.Generator, *within: str) -> pd.DataFrame:
    """Sort the hits by event and by the columns `within`, shuffle them otherwise, and give them `hit_id`."""
    keys = [hits[name].to_numpy() for name in reversed(("event_id", *within))]
    hits = hits.take(np.lexsort((rng.random(len(hits)), *keys))).reset_index(drop=True)
    hits.insert(1, "hit_id", hits.groupby("event_id").cumcount())
    return hits
