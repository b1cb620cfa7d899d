"""What the timing of all cores shares."""

from typing import Any

import pandas as pd

STREAMED_ITEMS = 200
"""Enough graphs or words to fill every FIFO, so that the second half shows the rate that can be kept up."""
ITEMS_IN_TIMELINE = 4


def initiation_interval(last_words: pd.Series) -> float:
    """Return the sustained cycles between items, from the cycle of each one's last output word."""
    interval = float(last_words.diff().tail(STREAMED_ITEMS // 2).mean())
    return int(interval) if interval.is_integer() else interval


def timeline(cycles: pd.DataFrame) -> dict[str, Any]:
    """Return the first rows of a bench's cycles, for the report's timing plot."""
    return cycles.head(ITEMS_IN_TIMELINE).to_dict("list")
