"""The tables that `predict` and `track` return."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from trackfpga.core.graphs import Graphs


def edge_table(graphs: Mapping[int, Graphs], scores: Mapping[int, np.ndarray]) -> pd.DataFrame:
    tables = []
    for number, own in graphs.items():
        table = own.edge_hits().assign(score=scores[number])
        table.insert(1, "segment", number if own.sector is None else own.sector[own.edge_graph])
        tables.append(table)
    return pd.concat(tables).dropna().sort_values(list(table.columns[:-1]), ignore_index=True)


def for_every_hit(wanted: pd.DataFrame, labelled: pd.DataFrame) -> pd.DataFrame:
    """Give each row of `wanted` its `track_id`, or -1.

    An event's tracks count from 0 in their labels' order.
    """
    table = wanted.merge(labelled[labelled.track_id >= 0], how="left")
    track = table.groupby([name for name in table if name != "hit_id"]).ngroup()
    return table.assign(
        track_id=(track - track.groupby(table.event_id).transform("min")).fillna(-1).astype(int)
    )
