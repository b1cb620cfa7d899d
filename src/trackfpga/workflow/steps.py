"""What the stages up to the finished model read and write."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design, override
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.graphs import Graphs, size_rule
from trackfpga.core.graphs.figures import graph_figures
from trackfpga.core.progress import progress
from trackfpga.detectors import detector_of
from trackfpga.detectors.reading import read_hits
from trackfpga.detectors.selection import select_by_truth
from trackfpga.methods.method import method_of
from trackfpga.nn.experience import Experience
from trackfpga.nn.model import Model, Segment, builder_of
from trackfpga.nn.training import Watch, split_by_ranges, split_events, train_quantization_aware
from trackfpga.nn.training.split import Split
from trackfpga.workflow.folder import resume_folder
from trackfpga.workflow.inference.tables import experience_of, require_streaming

AfterEpoch = Callable[[int, int, float], None]
"""Gets the segment, the epoch and the lowest validation loss so far."""

log = logging.getLogger(__name__)

HITS = "hits.parquet"
TEST_HITS = "test_hits.parquet"
FIGURES = "graphs.json"
GEOMETRY = "geometry.json"
TRAINING = "training.json"
MARKED_SIMULATED_EVENTS = 2000
"""Whoever simulates them again gets the first ones first."""


def gather_hits(config: Config, out: Path) -> None:
    if config.data.train:
        hits = _hits_with_truth(config, config.data.train, "data.train")
    else:
        if config.simulation.rate or config.simulation.rates:
            require_streaming(config, "With a rate, the simulator's output")
        if detector_of(config).toy_simulator and not config.simulation.pileup:
            log.warning(f"`data.train` names no files, so the events are ideal toys of {config.detector}.")
        hits = _selected(config, detector_of(config).simulated(config), "The simulator")
    hits.to_parquet(out / HITS)


def learn_geometry(config: Config, hits_stage: Path, out: Path) -> None:
    hits = pd.read_parquet(hits_stage / HITS)
    detector = detector_of(config)
    train = detector.labelled(hits[hits.event_id.isin(_split(config, hits).train)])
    write_json(out / GEOMETRY, detector.learn(train, config))


def split_graphs(config: Config, hits_stage: Path, out: Path) -> None:
    hits = pd.read_parquet(hits_stage / HITS)
    split = _split(config, hits)
    hits[hits.event_id.isin(split.test)].to_parquet(out / TEST_HITS, index=False)
    graphs = _build_and_count(config, hits, out)
    for share, events in (("train", split.train), ("validation", split.validation)):
        tables = method_of(config).augmented(config, hits[hits.event_id.isin(events)])
        more = [builder_of(config).graphs(detector_of(config).labelled(own), config) for own in tables]
        for number, own in graphs.items():
            parts = [own.of_events(events), *(made[number] for made in more)]
            (Graphs.concatenate(parts) if more else parts[0]).save(out / f"{share}{number}.npz")


def gather_holdout(config: Config, test_share: Path | None, out: Path) -> None:
    if test_share:
        hits = pd.read_parquet(test_share)
    else:
        hits = _hits_with_truth(config, config.data.evaluate, "data.evaluate")
    hits.to_parquet(out / HITS)
    _build_and_count(config, hits, out)


def train_networks(config: Config, graphs_stage: Path, out: Path, after_epoch: AfterEpoch) -> None:
    train, validation = (load_graphs(graphs_stage, share) for share in ("train", "validation"))
    segments = {}
    for number, own in validation.items():
        watch = Watch(partial(after_epoch, number), resume_folder(out) / f"segment{number}")
        segment, history = method_of(config).train(config, _first(config, train[number]), own, watch)
        segments[number] = segment.save(out, number) | {"history": history}
    write_json(out / TRAINING, {"segments": segments})


def quantize_networks(config: Config, graphs_stage: Path, train_stage: Path, out: Path) -> None:
    train, validation = (load_graphs(graphs_stage, share) for share in ("train", "validation"))
    fixed = {}
    aware = config.quantization.aware
    frozen = {own.segment: own for own in config.quantization.frozen}
    if frozen and sorted(own.segment for own in config.quantization.frozen) != sorted(train):
        raise InputError(
            f"`quantization.frozen` must have one entry for each of the segments {sorted(train)}. "
            "Copy it from the bundle of a model with these segments."
        )
    losses = []
    for number, own in progress(_segments(config, train_stage).items(), "quantizing", unit="segment"):
        if frozen:
            integers: Any = method_of(config).quantize_frozen(config, own, train[number], frozen[number])
        else:
            integers = method_of(config).quantize(config, own, train[number])
        if aware.epochs:
            chosen = _first(config, train[number])
            watch = Watch(state=resume_folder(out) / f"segment{number}")
            integers = train_quantization_aware(
                integers, chosen, validation[number], aware, config.training, config.seed, watch
            )
        losses.append(method_of(config).review(config, replace(own, integers=integers), validation[number]))
        fixed[number] = integers.model_dump()
    write_json(out / "fixed.json", {"segments": fixed, "lost_auc": max(losses)})


def assemble_model(
    config: Config, graphs_stage: Path, train_stage: Path, quantize_stage: Path | None
) -> Model:
    segments = _segments(config, train_stage)
    experience = Experience()
    if quantize_stage:
        quantized = read_json(quantize_stage / "fixed.json")
        fixed, experience = quantized["segments"], Experience(lost_auc=quantized.get("lost_auc", 0.0))
        segments = {
            n: replace(own, integers=method_of(config).fixed_kind.model_validate(fixed[str(n)]))
            for n, own in segments.items()
        }
    train = list(load_graphs(graphs_stage, "train").values())
    capacity = size_rule(train, config.hardware.size_rule)
    return Model(_timed_on(train, config.design), segments, capacity, experience)


def _timed_on(train: list[Graphs], design: Design) -> Design:
    """The default `hardware.timed_graph` is one of PANDA's. Other detectors get their own median graph."""
    is_default = design.hardware.timed_graph == Design().hardware.timed_graph
    if is_default and design.spec.has_capacity and design.detector not in ("panda-fts", "graph-files"):
        return override(design, {"hardware.timed_graph": size_rule(train, 0.5)})
    return design


def with_experience(config: Config, model: Model, hits_stage: Path) -> Model:
    """Return the model with what it is to remember of its training."""
    hits = pd.read_parquet(hits_stage / HITS)
    split = _split(config, hits)
    seen = np.union1d(split.train[: config.training.max_events], split.validation)
    if config.checkpoints:  # its training is unknown
        seen = seen[:0]
    elif not config.data.train:
        seen = seen[:MARKED_SIMULATED_EVENTS]
    validation, trained_on = (hits[hits.event_id.isin(events)] for events in (split.validation, seen))
    return replace(model, experience=experience_of(model, validation, trained_on))


def load_graphs(stage: Path, share: str) -> dict[int, Graphs]:
    segments = read_json(stage / FIGURES)["segments"]
    return {int(number): Graphs.load(stage / f"{share}{number}.npz") for number in segments}


def _split(config: Config, hits: pd.DataFrame) -> Split:
    training = config.training
    if training.event_ranges and config.data.train:
        return split_by_ranges(hits.event_id.to_numpy(), training.event_ranges)
    return split_events(hits.event_id.to_numpy(), training.split, config.seed)


def _first(config: Config, train: Graphs) -> Graphs:
    return train.head(config.training.max_events) if config.training.max_events else train


def _segments(config: Config, train_stage: Path) -> dict[int, Segment]:
    stored = read_json(train_stage / TRAINING)["segments"]
    return {
        int(number): Segment.load(train_stage, number, own, method_of(config))
        for number, own in stored.items()
    }


def counted_graphs(design: Design, hits: pd.DataFrame) -> tuple[dict[int, Graphs], dict[str, Any]]:
    """Return the graphs of hits with truth, and the content of `graphs.json`."""
    builder = builder_of(design)
    hits = detector_of(design).labelled(hits)
    graphs = builder.graphs(hits, design)
    segments = {
        str(n): graph_figures(own, builder.efficiency(hits, design, n, own)) for n, own in graphs.items()
    }
    return graphs, {"events": hits.event_id.nunique(), "hits": len(hits), "segments": segments}


def _build_and_count(config: Config, hits: pd.DataFrame, out: Path) -> dict[int, Graphs]:
    graphs, figures = counted_graphs(config, hits)
    write_json(out / FIGURES, figures)
    return graphs


def _hits_with_truth(config: Config, files: Iterable[Path], key: str) -> pd.DataFrame:
    detector = detector_of(config)
    source = ", ".join(map(str, files))
    hits = read_hits(files, detector.name, unused=method_of(config).unused_columns)
    if not detector.has_truth(hits):
        raise InputError(f"{source}: the hits have no truth, which `{key}` needs. {detector.truth_remedy}")
    if detector.is_stream(hits):
        require_streaming(config, source)
    return _selected(config, detector.as_sample(hits), source)


def _selected(config: Config, hits: pd.DataFrame, source: str) -> pd.DataFrame:
    return pd.concat(select_by_truth([hits], config.data, config.seed, source))
