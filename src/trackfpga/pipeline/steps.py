"""What the stages up to the finished model read and write."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.errors import InputError
from trackfpga.files import read_json, write_json
from trackfpga.filtering import filter_hits, has_truth
from trackfpga.graphs import Graphs, Scaling, build_graphs, graph_figures, size_rule
from trackfpga.ingest import read_hits
from trackfpga.model import Model, Segment, load_network, save_network
from trackfpga.models import InteractionNetwork, load_checkpoint
from trackfpga.progress import progress
from trackfpga.quantize import FixedModel, quantize_network
from trackfpga.simulate import simulate_hits
from trackfpga.tracking import balanced_threshold
from trackfpga.training import Trained, split_events, train_network

HITS, TEST_HITS, FIGURES = "hits.parquet", "test_hits.parquet", "graphs.json"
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


def holdout_graphs(config: Config, files: Iterable[Path], out: Path) -> None:
    _save_graphs(_build_and_count(config, _hits_with_truth(files, "data.evaluate"), out), out, "holdout")


def train_networks(config: Config, graphs_stage: Path, out: Path) -> None:
    train, validation = (load_graphs(config, graphs_stage, share) for share in ("train", "validation"))
    segments = {}
    for number in train:
        scaling, (network, history) = fit_segment(config, number, train[number], validation[number])
        save_network(network, out, number)
        segments[number] = {
            "scaling": scaling.model_dump(),
            "balanced_threshold": balanced_threshold(
                validation[number].labels, network.scores(validation[number], scaling)
            ),
            "history": history,
        }
    write_json(out / "training.json", {"segments": segments})


def fit_segment(config: Config, number: int, train: Graphs, validation: Graphs) -> tuple[Scaling, Trained]:
    if not (train.labels.any() and validation.labels.any()):
        raise InputError(
            f"Segment {number} has no true edge to train or validate on. "
            "Use more events, or loosen `filters` and `graphs.max_slope`."
        )
    settings = config.network
    scaling = (
        Scaling.fitted(train) if settings.scaling == "fitted" else Scaling.of_thesis(config.graphs.features)
    )
    if settings.checkpoint:
        return scaling, Trained(_fitting_checkpoint(settings.checkpoint, config), history=[])
    return scaling, train_network(
        train, validation, scaling, width=settings.width, settings=config.training, seed=config.seed
    )


def quantize_networks(config: Config, graphs_stage: Path, train_stage: Path, out: Path) -> None:
    trained = read_json(train_stage / "training.json")["segments"]
    fixed = {
        number: quantize_network(
            load_network(train_stage, number),
            Scaling(**trained[str(number)]["scaling"]),
            graphs,
            config.quantization,
        )
        for number, graphs in progress(
            load_graphs(config, graphs_stage, "train").items(), "quantising", unit="segment"
        )
    }
    write_json(
        out / "fixed.json", {"segments": {number: model.model_dump() for number, model in fixed.items()}}
    )


def assemble_model(config: Config, graphs_stage: Path, train_stage: Path, quantize_stage: Path) -> Model:
    fixed = read_json(quantize_stage / "fixed.json")["segments"]
    segments = {
        int(number): Segment(
            network=load_network(train_stage, number),
            scaling=Scaling(**trained["scaling"]),
            fixed=FixedModel(**fixed[number]),
            balanced_threshold=trained["balanced_threshold"],
        )
        for number, trained in read_json(train_stage / "training.json")["segments"].items()
    }
    design = Design(**{key: getattr(config, key) for key in Design.model_fields})
    return Model(
        design,
        segments,
        size_rule(load_graphs(config, graphs_stage, "train").values(), config.hardware.size_rule),
    )


def load_graphs(config: Config, stage: Path, share: str) -> dict[int, Graphs]:
    return {number: Graphs.load(stage / f"{share}{number}.npz") for number in config.graphs.spans}


def _save_graphs(graphs: Mapping[int, Graphs], out: Path, share: str) -> None:
    for number, own in graphs.items():
        own.save(out / f"{share}{number}.npz")


def _build_and_count(config: Config, hits: pd.DataFrame, out: Path) -> dict[int, Graphs]:
    filtered = filter_hits(hits, config.filters)
    graphs = build_graphs(filtered, config.graphs)
    segments = {
        number: graph_figures(filtered, graphs[number], span) for number, span in config.graphs.spans.items()
    }
    write_json(out / FIGURES, {"events": hits.event_id.nunique(), "hits": len(hits), "segments": segments})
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
