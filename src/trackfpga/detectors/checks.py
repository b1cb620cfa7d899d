"""What holds for the hits of every detector."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.table_reading import place_in_table

MAX_FLOAT_ID = 2**53 - 1
"""Above it, ids that were stored as floats are no longer distinct."""

Place = Callable[[int, str], str]
"""Says where in its file the value with this row position and column lies."""
Require = Callable[[np.ndarray | pd.Series, str, str], None]
"""Takes whether each row is good, a column and a complaint, and refuses the first bad row."""


def requirer(raw: pd.DataFrame, place: Place) -> Require:
    def require(good: np.ndarray | pd.Series, column: str, complaint: str) -> None:
        if not good.all():
            row = int(np.argmin(good))
            value = raw[column].iloc[row]
            raise InputError(f"{place(row, column)}: {value:{'.10g' * isinstance(value, float)}} {complaint}")

    return require


def table_requirer(raw: pd.DataFrame, path: Path) -> Require:
    """For the result of `read_numbers`."""
    return requirer(raw, lambda row, column: place_in_table(path, raw.index[row], column))


def frame_requirer(hits: pd.DataFrame) -> Require:
    """For a user's DataFrame, whose rows go by their labels."""
    return requirer(hits, lambda row, column: f"The hits, row {hits.index[row]}, column {column}")


def numbers_of(
    hits: pd.DataFrame, required: Sequence[str], optional: Sequence[str], extras: Sequence[str] = ()
) -> pd.DataFrame:
    """Like `read_numbers`, for a DataFrame with columns of any type. What is no number becomes NaN."""
    if missing := [name for name in required if name not in hits]:
        raise InputError(
            f"The hits have no column {missing[0]}. Give {', '.join(required)}, as `read_hits` does."
        )
    if hits.columns.has_duplicates:
        repeated = hits.columns[hits.columns.duplicated()][0]
        raise InputError(f"The hits have more than one column {repeated}. Rename or remove all but one.")
    columns = {}
    for name in hits.columns.intersection([*required, *optional, *extras]):
        numbers = pd.to_numeric(hits[name], errors="coerce")
        values = numbers.to_numpy(np.float64, na_value=np.nan) if numbers.hasnans else np.asarray(numbers)
        columns[name] = np.nan_to_num(values, posinf=0, neginf=0) if name in extras else values
    return pd.DataFrame(columns)


def typed(raw: pd.DataFrame, ids: Collection[str], require: Require) -> pd.DataFrame:
    """Return finite float64 columns, and int64 for `ids`. Text stays as it is."""
    numbers = raw.select_dtypes("number")
    for column, values in numbers.select_dtypes("floating").items():
        require(np.isfinite(values), column, "is not a finite number. Correct it or remove the row.")
        if column in ids:
            integer = (values == np.rint(values)) & (values.abs() <= MAX_FLOAT_ID)
            require(integer, column, "is not an integer, or is too long for an id. Correct it.")
            distinct = values.abs() < 2.0 ** (np.finfo(values.dtype).nmant + 1)
            complaint = f"is too long for an id in {values.dtype}, which merges ids. Store them as integers."
            require(distinct, column, complaint)
    return raw.astype({column: np.int64 if column in ids else np.float64 for column in numbers})


def typed_hits(raw: pd.DataFrame, ids: Collection[str], require: Require) -> pd.DataFrame:
    """Like `typed`, and with a `hit_id` that is unique within its event."""
    hits = typed(raw, ids, require)
    if "hit_id" not in hits:
        return hits.assign(hit_id=hits.groupby("event_id").cumcount())
    if not in_order(hits):
        repeated = hits.duplicated(["event_id", "hit_id"])
        require(~repeated, "hit_id", "repeats within its event. Remove the repeat, or drop the column.")
    return hits


def in_order(hits: pd.DataFrame) -> bool:
    """Whether the rows rise strictly by `event_id` and `hit_id`. Most do, and need no hashing or sorting."""
    event, hit = hits.event_id.to_numpy(), hits.hit_id.to_numpy()
    return bool(((event[1:] > event[:-1]) | (event[1:] == event[:-1]) & (hit[1:] > hit[:-1])).all())
