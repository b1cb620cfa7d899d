"""The truth that lies beside TrackML's hits. No id ever passes through a float."""

from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.files import beside
from trackfpga.core.table_reading import TABLE_ENDINGS, read_numbers
from trackfpga.detectors.checks import table_requirer, typed

NOISE = 0
IDS = ("event_id", "hit_id", "particle_id")
MOMENTUM = ("px", "py", "pz")


def companion(path: Path, word: str) -> Path | None:
    """Return the table named like a file of hits, with `word` in place of its `hits`."""
    prefix, found, ending = path.name.lower().rpartition("hits")
    if not found or ending not in TABLE_ENDINGS:
        return None
    return beside(path, path.name[: len(prefix)], word, TABLE_ENDINGS)


def with_truth(hits: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Add `particle_id` and `weight` from the truth file, and `px, py, pz, q` from that of the particles."""
    if "particle_id" not in hits and (truth := companion(path, "truth")):
        hits = _joined(hits, path, truth, "hit_id", ("particle_id",), ("weight",))
    if "particle_id" in hits and "px" not in hits and (particles := companion(path, "particles")):
        real = _joined(hits[hits.particle_id != NOISE], path, particles, "particle_id", MOMENTUM, ("q",))
        added = real.columns.difference(hits.columns, sort=False)
        hits = hits.join(real[added].reindex(hits.index, fill_value=0.0))
    return hits.assign(pt=np.hypot(hits.px, hits.py)) if {"px", "py"} <= set(hits) else hits


def _joined(
    hits: pd.DataFrame,
    path: Path,
    other: Path,
    key: str,
    required: tuple[str, ...],
    optional: tuple[str, ...],
) -> pd.DataFrame:
    raw = read_numbers(other, required=(key, *required), optional=("event_id", *optional), integers=IDS)
    require = table_requirer(raw, other)
    table = typed(raw, IDS, require)
    keys = [name for name in ("event_id", key) if name in raw]
    require(~table.duplicated(keys), key, "repeats. Remove the repeat, or tell events apart by event_id.")
    place = pd.MultiIndex.from_frame(table[keys]).get_indexer(pd.MultiIndex.from_frame(hits[keys]))
    if (place < 0).any():
        raise InputError(
            f"{other} lacks {key} {hits[key].iloc[place.argmin()]} of {path.name}, so it is cut short or of "
            "another event. Put the matching file in its place, or move it away."
        )
    return hits.assign(**{name: table[name].to_numpy()[place] for name in table.columns.drop(keys)})
