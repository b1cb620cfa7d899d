"""Tracks from the scored edges of any detector's graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config
from trackfpga.core.graphs import Graphs
from trackfpga.core.keys import HIT
from trackfpga.methods.interaction.components import components
from trackfpga.methods.interaction.method import Interaction
from trackfpga.methods.majority import majority_figures
from trackfpga.methods.method import Output, backends_of, score_graphs
from trackfpga.methods.tables import for_every_hit
from trackfpga.nn.metrics import edge_figures, quantization_figures
from trackfpga.nn.model import Model


class Edges(Interaction):
    """The `Method` that joins scored edges into tracks. Subclass it to bring your own graphs or network.

    Example:
        >>> class Pairs(Edges):
        ...     def graphs(self, hits, design):
        ...         vertical = trackfpga.filter_hits(hits, design.filters)
        ...         return trackfpga.build_graphs(vertical, config.GraphRules(segments=()))
        >>> len(Pairs().graphs(hits, model.design)[0])
        10
    """

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, backend)
        labelled = tracks_of(model, graphs[0], scores[0].values)
        return Output([for_every_hit(hits[HIT], labelled)], self.caveats(model, graphs, scores, backend))

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        """Tracks are evaluated on the hits that are nodes, such as TrackML's pixel hits."""
        graphs = model.graphs(hits)
        scored = {backend: score_graphs(model, graphs, backend) for backend in backends_of(model)}
        figures: dict[str, Any] = {}
        labels = graphs[0].labels
        evaluated = hits.merge(graphs[0].node_hits().drop_duplicates())
        for backend, own in scored.items():
            scores, lost = own[0]
            found = for_every_hit(evaluated[HIT], tracks_of(model, graphs[0], scores))
            tracks = majority_figures(evaluated, found.track_id.to_numpy())
            figures[backend] = {
                "edges": edge_figures(labels, scores, model.segments[0].balanced_threshold),
                "tracks": {name: value for name, value in tracks.items() if name != "fit_accuracy"},
                "beyond_capacity": lost,
            }
        if "fixed" in scored:
            self.log_caveats(model, self.caveats(model, graphs, scored["fixed"], "fixed"), had_truth=True)
            floating, fixed = scored["torch"][0].values, scored["fixed"][0].values
            figures["quantization"] = quantization_figures(labels, floating, fixed)
        return figures

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        figures = super().headline(config, metrics)
        if config.detector != "trackml":
            figures.pop("trackml_score", None)
        return figures


def tracks_of(model: Model, graphs: Graphs, scores: np.ndarray) -> pd.DataFrame:
    """A hit's copies in several sectors are one hit again, so tracks cross the borders."""
    nodes = graphs.node_hits()
    tracking = model.design.tracking
    hit = nodes.groupby(HIT, sort=False).ngroup().to_numpy()
    distinct = nodes.drop_duplicates()
    component = components(hit[graphs.edge_index], scores, len(distinct), model.threshold(0), tracking.method)
    long_enough = np.bincount(component)[component] >= tracking.min_hits
    return distinct.assign(track_id=np.where(long_enough, component, -1))
