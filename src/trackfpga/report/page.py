"""The report: one HTML page that needs no other file, and its figures as PNG and PDF."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from matplotlib.figure import Figure

from trackfpga.model import Model
from trackfpga.report.plots import displays, edges, firmware, studies, tracks
from trackfpga.report.plots.canvas import save_figure
from trackfpga.report.summary import Results, describe_sample, summary_note, summary_rows
from trackfpga.report.tables import core_rows, timed_on
from trackfpga.scoring import score_graphs, tracks_of
from trackfpga.templating import render

DISPLAYED_EVENTS = 2


@dataclass(frozen=True)
class Material:
    """What the figures are drawn from."""

    results: Results
    model: Model
    hits: pd.DataFrame
    histories: dict[str, list[dict[str, Any]]]
    scan: dict[str, Any] | None = None
    trials: list[dict[str, Any]] | None = None

    @property
    def backend(self) -> str:
        return "torch" if self.model.design.finds == "tracks" else "fixed"


class Plot(NamedTuple):
    section: str
    name: str
    title: str
    caption: str
    figure: Figure


def write_page(material: Material, folder: Path) -> None:
    """Write `report.html`, and each figure into `figures/`."""
    (folder / "figures").mkdir()
    sections: dict[str, list[dict[str, str]]] = {}
    for plots in (_displays, _track_plots, _edge_plots, _firmware_plots, _study_plots):
        for plot in plots(material):
            png = save_figure(plot.figure, folder / "figures" / plot.name).read_bytes()
            shown = {
                "name": plot.name,
                "title": plot.title,
                "caption": plot.caption,
                "png": base64.b64encode(png).decode(),
            }
            sections.setdefault(plot.section, []).append(shown)
    results = material.results
    page = render(
        Path(__file__).with_name("page.html.j2"),
        name=results.config.name,
        sample=describe_sample(results),
        rows=summary_rows(results),
        note=summary_note(results),
        cores=results.synth and core_rows(results.synth),
        sections=sections,
        settings=yaml.safe_dump(
            results.config.model_dump(mode="json", exclude_defaults=True), sort_keys=False, allow_unicode=True
        ),
        version=version("trackfpga"),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event in material.hits.event_id.unique()[:DISPLAYED_EVENTS]:
        hits = material.hits[material.hits.event_id == event]
        if model.design.finds == "tracks":
            caption = "Each colour is one fitted track, with its momentum and the sign of its charge."
            figure = displays.track_display(hits, tracks_of(model, hits))
            yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, material.backend)
        passed = {n: scores[n].values >= own.balanced_threshold for n, own in model.segments.items()}
        caption = "A true edge joins two hits of one particle. Edges pass where purity equals efficiency."
        yield Plot(
            "Events",
            f"edges_{event}",
            f"Event {event}: edges",
            caption,
            displays.edge_display(hits, graphs, passed),
        )


def _track_plots(material: Material) -> Iterator[Plot]:
    design, metrics = material.model.design, material.results.metrics
    if design.finds == "tracks":
        caption = (
            "A particle is found if one track holds 80% of its hits and is 80% pure. Bars span one sigma."
        )
        yield Plot(
            "Tracks",
            "efficiency",
            "Efficiency and momentum resolution",
            caption,
            tracks.efficiency_plot(metrics),
        )
        return
    caption = (
        "Purity is the share of a tracklet's hits from its main particle, and coverage the share of that "
        "particle's hits on it. Both are 1 for a fully found one. A ghost is under 80% pure."
    )
    figure = tracks.tracklet_plot(
        metrics["fixed"]["segments"], "on the chip" if material.model.on_chip else design.tracking.method
    )
    yield Plot("Tracklets", "tracklets", "Tracklet quality", caption, figure)


def _edge_plots(material: Material) -> Iterator[Plot]:
    model = material.model
    graphs = model.graphs(material.hits)
    segments = {
        n: edges.ScoredEdges(
            graphs[n].labels, np.nan_to_num(scores.values), model.segments[n].balanced_threshold
        )
        for n, scores in score_graphs(model, graphs, material.backend).items()
    }
    if all(material.histories.values()):
        caption = "The weights that are kept are those of the lowest validation loss."
        yield Plot("Network", "loss", "Training", caption, edges.loss_plot(material.histories))
    source = "integer model, which the firmware equals" if material.backend == "fixed" else "float network"
    for name, title, caption, plot in (
        ("scores", "Scores", f"Scores here and below come from the {source}.", edges.score_plot),
        ("roc", "ROC", "Higher and further left is better.", edges.roc_plot),
        (
            "threshold",
            "Purity and efficiency",
            "Purity is the true share of passing edges; efficiency is the passing share of true edges.",
            edges.threshold_plot,
        ),
        ("confusion", "Confusion matrix", "Shares are of all edges.", edges.confusion_plot),
    ):
        yield Plot("Network", name, title, caption, plot(segments))


def _firmware_plots(material: Material) -> Iterator[Plot]:
    if synth := material.results.synth:
        caption = f"The number after a bar is the core's share of {synth['part']}."
        yield Plot("Firmware", "area", "Area by block", caption, firmware.area_plot(synth))
        core = max(synth["cores"], key=lambda core: core["latency_cycles"])
        caption = f"The first few of a stream through {core['top']} with no stalls, {timed_on(synth)}."
        yield Plot("Firmware", "timing", "Timing", caption, firmware.timing_plot(core))


def _study_plots(material: Material) -> Iterator[Plot]:
    if material.scan:
        failed = sum(bool(point["error"]) for point in material.scan["points"])
        caption = "The last scan in this folder. Figures that it leaves unchanged are not drawn."
        caption += f" {failed} of its points failed; scan/scan.csv says why." * bool(failed)
        yield Plot(
            "Studies",
            "scan",
            f"Scan of {', '.join(material.scan['keys'])}",
            caption,
            studies.scan_plot(material.scan),
        )
    if material.trials:
        caption = "The last study in this folder. No trial beats one on the front in both AUC and area."
        yield Plot("Studies", "front", "Tuning", caption, studies.front_plot(material.trials))
