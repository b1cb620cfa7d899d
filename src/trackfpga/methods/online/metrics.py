"""The online tracker's figures on a stream with truth."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.graphs import Graphs
from trackfpga.core.ratios import ratio
from trackfpga.detectors.panda.stream import with_run_wide_particles
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.method import score_graphs
from trackfpga.methods.online.candidates import Surveyed, as_graphs, streams_of, survey
from trackfpga.methods.online.running import run_model
from trackfpga.methods.online.tracking import tracked
from trackfpga.nn.metrics import edge_figures
from trackfpga.nn.model import Model

CHOOSERS = "network", "cuts"


def kept_by_stage(stream: pd.DataFrame, surveyed: Surveyed, matches: pd.DataFrame) -> Counter[str]:
    """Count the long particles, and those that still have a pure candidate after each stage."""
    particle = with_run_wide_particles(stream).particle_id.to_numpy()
    long = matches.particle_id[matches.long].unique()
    left = {name: own.first_hit[own.pure] for name, own in surveyed.stages.items()}
    left["middle"] = np.append(left["middle"], left["back"])  # the bridge passes it by
    left["momentum"] = surveyed.stages["back"].first_hit[surveyed.true]
    return Counter(
        {"long": len(long)} | {name: int(np.isin(long, particle[own]).sum()) for name, own in left.items()}
    )


def online_figures(model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the content of `metrics.json`, and the table of matches. All is of the fixed-point model."""
    matches: dict[str, list[pd.DataFrame]] = {chooser: [] for chooser in CHOOSERS}
    graphs, latencies = [], []
    kept: Counter[str] = Counter()
    counters: Counter[str] = Counter()
    for number, (sample, setup) in enumerate(streams_of(hits, model.design)):
        stream = sample.drop(columns=["event_id", "iso", "x", "y", "z", "layer_id"], errors="ignore")
        for chooser in CHOOSERS:
            found = tracked(stream, model.with_settings({"online.chooser": chooser}), setup, run_model)
            matches[chooser].append(match_tracks(stream, *found.tables(stream)).assign(event_id=number))
            if chooser == model.design.online.chooser:
                counters.update(found.answer.counters)
                latencies.append(found.latencies)
        surveyed = survey(stream, setup, model.design)
        kept.update(kept_by_stage(stream, surveyed, matches[chooser][-1]))
        graphs.append(as_graphs(sample, surveyed))
    candidates = Graphs.concatenate(graphs)
    tables = {chooser: pd.concat(own, ignore_index=True) for chooser, own in matches.items()}
    figures: dict[str, Any] = {chooser: figures_of(own) for chooser, own in tables.items()}
    for backend in ("torch", "fixed"):
        scores = score_graphs(model, {0: candidates}, backend)[0].values
        figures[backend] = {"edges": edge_figures(candidates.labels, scores, model.threshold(0))}
    long = kept.pop("long")
    figures["long_particles"] = long
    figures["stages"] = {name: ratio(count, long) for name, count in kept.items()}
    figures["latency_cycles"] = float(pd.Series(np.concatenate(latencies)).quantile(0.99))
    return figures | {"counters": dict(counters)}, tables[model.design.online.chooser]
