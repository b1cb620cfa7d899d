"""What the stages up to the finished model read and write."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.errors import InputError
from trackfpga.files import read_json, write_json
from trackfpga.filtering import has_truth
from trackfpga.graphs import Graphs, Scaling, graphs_with_figures, size_rule
from trackfpga.ingest import read_hits
from trackfpga.model import Model, Segment, load_segment, save_network
from trackfpga.models import InteractionNetwork, LayeredNetwork, load_checkpoint
from trackfpga.progress import progress
from trackfpga.quantize import FixedLayered, FixedModel, quantize_network
from trackfpga.simulate import simulate_hits
from trackfpga.tracking import balanced_threshold
from trackfpga.training import Trained, fit, split_events, train_integers, train_network

AfterEpoch = Callable[[int, int, float], None]
"""Hears the segment, the epoch and the lowest validation loss so far."""

HITS, TEST_HITS, FIGURES, TRAINING = "hits.parquet", "test_hits.parquet", "graphs.json", "training.json"
COLUMNS = ["event_id", "hit_id", "x", "y", "z", "layer_id", "iso", "particle_id", "pz"]


def gather_hits(config: Config, out: Path) -> None:
    hits = (
        _hits_with_truth(config.data.train, "data.train")
        if config.data.train
        else simulate_hits(config.simulation, config.seed)
    )
    hits[COLUMNS].to_parquet(out / HITS)


def split_graphs(config: Config, hits_stage: Path, out: Path) -> None:
    hits = pd.read_parquet(hits_stage / HITS)
    split = split_events(hits.event_id.to_numpy(), config.training.split, config.seed)
    hits[hits.event_id.isin(split.test)].to_parquet(out / TEST_HITS, index=False)
    graphs = _build_and_count(config, hits, out)
    for share, events in (("train", split.train), ("validation", split.validation)):
        _save_graphs({number: own.of_events(events) for number, own in graphs.items()}, out, share)


def gather_holdout(config: Config, files: Iterable[Path], out: Path) -> None:
    hits = _hits_with_truth(files, "data.evaluate")[COLUMNS]
    hits.to_parquet(out / HITS)
    _build_and_count(config, hits, out)


def train_networks(config: Config, graphs_stage: Path, out: Path, after_epoch: AfterEpoch) -> None:
    train, validation = (load_graphs(config, graphs_stage, share) for share in ("train", "validation"))
    segments = {}
    for number, own in validation.items():
        chosen = train[number].head(config.training.max_events or len(train[number]))
        if not (chosen.labels.any() and own.labels.any()):
            raise InputError(
                f"Segment {number} has no true edge to train or validate on. "
                "Use more events, or loosen the cuts on hits and edges."
            )
        scaling, (network, history) = _fit_segment(config, chosen, own, partial(after_epoch, number))
        save_network(network, out, number)
        segments[number] = {
            "scaling": scaling.model_dump(),
            "balanced_threshold": balanced_threshold(own.labels, network.scores(own, scaling)),
            "history": history,
        }
    write_json(out / TRAINING, {"segments": segments})


def _fit_segment(
    config: Config, train: Graphs, validation: Graphs, after_epoch: Callable[[int, float], None]
) -> tuple[Scaling, Trained]:
    if config.finds == "chip-tracklets":
        start = partial(LayeredNetwork, config.trigger.frames, config.trigger.network)
        return Scaling.none(), fit(
            start, train, validation, Scaling.none(), config.training, config.seed, after_epoch
        )
    shape = config.network
    scaling = (
        Scaling.fitted(train) if shape.scaling == "fitted" else Scaling.of_thesis(config.graphs.features)
    )
    if shape.checkpoint:
        return scaling, Trained(_fitting_checkpoint(shape.checkpoint, config), history=[])
    return scaling, train_network(
        train,
        validation,
        scaling,
        shape=shape,
        settings=config.training,
        seed=config.seed,
        after_epoch=after_epoch,
    )


def quantize_networks(config: Config, graphs_stage: Path, train_stage: Path, out: Path) -> None:
    train, validation = (load_graphs(config, graphs_stage, share) for share in ("train", "validation"))
    segments, fixed = _segments(config, train_stage, {}), {}
    for number, own in progress(segments.items(), "quantising", unit="segment"):
        integers: FixedModel | FixedLayered
        if isinstance(own.network, LayeredNetwork):
            integers = FixedLayered.rounded(own.network, config.trigger)
        else:
            integers = quantize_network(own.network, own.scaling, train[number], config.quantization)
        if config.quantization.aware.epochs:
            chosen = train[number].head(config.training.max_events or len(train[number]))
            settings = config.quantization.aware
            integers = train_integers(
                integers, chosen, validation[number], settings, config.training, config.seed
            )
        fixed[number] = integers.model_dump()
    write_json(out / "fixed.json", {"segments": fixed})


def assemble_model(
    config: Config, graphs_stage: Path, train_stage: Path, quantize_stage: Path | None
) -> Model:
    fixed = read_json(quantize_stage / "fixed.json")["segments"] if quantize_stage else {}
    design = Design(**{key: getattr(config, key) for key in Design.model_fields})
    capacity = size_rule(load_graphs(config, graphs_stage, "train").values(), config.hardware.size_rule)
    return Model(design, _segments(config, train_stage, fixed), capacity)


def _segments(config: Config, train_stage: Path, fixed: Mapping[str, Any]) -> dict[int, Segment]:
    stored = read_json(train_stage / TRAINING)["segments"]
    return {
        int(number): load_segment(config, train_stage, number, own, fixed.get(number))
        for number, own in stored.items()
    }


def load_graphs(config: Config, stage: Path, share: str) -> dict[int, Graphs]:
    return {number: Graphs.load(stage / f"{share}{number}.npz") for number in config.spans}


def _save_graphs(graphs: Mapping[int, Graphs], out: Path, share: str) -> None:
    for number, own in graphs.items():
        own.save(out / f"{share}{number}.npz")


def _build_and_count(config: Config, hits: pd.DataFrame, out: Path) -> dict[int, Graphs]:
    graphs, figures = graphs_with_figures(hits, config)
    write_json(out / FIGURES, figures)
    return graphs


def _hits_with_truth(files: Iterable[Path], key: str) -> pd.DataFrame:
    hits = read_hits(files)
    if not has_truth(hits):
        raise InputError(
            f"{', '.join(map(str, files))}: the hits have no truth, which `{key}` needs. "
            "Put the _sim.root file beside the _digi.root file, or add the columns particle_id and pz."
        )
    return hits


def _fitting_checkpoint(path: Path, config: Config) -> InteractionNetwork:
    network = load_checkpoint(path)
    features = len(config.graphs.features)
    if network.sizes != (features, features):
        raise InputError(
            f"{path} takes {network.sizes[0]} node and {network.sizes[1]} edge features, but "
            f"`graphs.features` lists {features}. List those that it was trained with."
        )
    if config.network.scaling == "fitted":
        raise InputError(
            f"{path} was not trained with a scaling fitted to these graphs. Set `network.scaling: thesis`."
        )
    return network
