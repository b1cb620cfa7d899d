"""How a transformer is trained, applied and evaluated."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.majority import majority_figures
from trackfpga.methods.method import History, Method, Output, backends_of
from trackfpga.methods.tables import for_every_hit
from trackfpga.methods.transformer.calibration import quantize_encoder
from trackfpga.methods.transformer.clusters import by_event, classify, cluster
from trackfpga.methods.transformer.fixed import FixedEncoder
from trackfpga.methods.transformer.graphs import build_sets, described, require_targets
from trackfpga.methods.transformer.helices import search_helices
from trackfpga.methods.transformer.hls import project as hls
from trackfpga.methods.transformer.hls.project import Kernel
from trackfpga.methods.transformer.network import Encoder, EncoderShape
from trackfpga.methods.transformer.units import REMEDY, check_unit
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.training import Watch, fit
from trackfpga.nn.weights import fill, read_weights

USUAL_BITS = 8
log = logging.getLogger(__name__)


class Transformer(Method):
    fixed_kind = FixedEncoder
    takes_kernel = True

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: build_sets(hits, design.transformer)}

    def load_network(self, shape: Mapping[str, Any]) -> Encoder:
        return Encoder(EncoderShape.model_validate(shape))

    def train(
        self, config: Config, train: Graphs, validation: Graphs, watch: Watch
    ) -> tuple[Segment, History]:
        settings = config.transformer
        scaling = Scaling.fitted(train)
        if settings.checkpoint:
            network = Encoder(EncoderShape.of(settings, None))
            remedy = "Set the keys under `transformer` to those of its training."
            fill(network, read_weights(settings.checkpoint), settings.checkpoint, remedy)
            network.absorb(scaling)  # so that the model knows its hits' unit
            return Segment(network, scaling), []
        require_targets(validation, settings)
        shape = EncoderShape.of(settings, require_targets(train, settings))
        network, history = fit(
            lambda: Encoder(shape), train, validation, scaling, config.training, config.seed, watch
        )
        return Segment(network, scaling), history

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedEncoder:
        return quantize_encoder(
            segment.network, segment.scaling, train, config.quantization.bits or USUAL_BITS
        )

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        """A row for each hit: its track's parameters, or for EncCla the likeliest bin of each."""
        sets = model.graphs(hits)[0]
        names: tuple[str, ...] = model.design.transformer.parameters
        outputs, lost = outputs_of(model, sets, backend)
        scored = ~np.isnan(outputs[:, 0])
        if bins := model.segments[0].network.shape.bins:
            parts = np.split(outputs, np.cumsum(bins)[:-1], axis=1)
            outputs = np.column_stack([part.argmax(axis=1) for part in parts])
            names = tuple(f"{name}_bin" for name in names)
        table = sets.node_hits().join(pd.DataFrame(outputs, columns=names))[scored]
        return Output([table.sort_values(["event_id", "hit_id"], ignore_index=True)], lost)

    def track(self, model: Model, hits: pd.DataFrame, backend: str, kernel: Kernel | None = None) -> Output:
        sets = model.graphs(hits)[0]
        outputs, lost = outputs_of(model, sets, backend, kernel)
        labelled = sets.node_hits().assign(track_id=tracks_of(model, sets, outputs))
        return Output([for_every_hit(hits[["event_id", "hit_id"]], labelled)], lost)

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        """`raw_directions`, `raw_slopes` and `helix_search` take no network, and show what it adds."""
        sets = model.graphs(hits)[0]
        settings = model.design.transformer
        figures = {}
        evaluated = sets.node_hits().merge(hits)
        for backend in backends_of(model):
            outputs, lost = outputs_of(model, sets, backend)
            tracks = majority_figures(evaluated, tracks_of(model, sets, outputs))
            figures[backend] = {
                "tracks": tracks,
                "beyond_capacity": {key: lost[key] for key in ("events", "hits")},
            }
            if bins := model.segments[0].network.shape.bins:
                alone = by_event(partial(classify, bins=bins, rounds=0), outputs, sets.node_offsets)
                figures[backend]["hit_by_hit"] = majority_figures(evaluated, alone)
            elif sets.targets is not None:
                errors = pd.DataFrame(np.abs(outputs - sets.targets), columns=settings.parameters)
                figures[backend]["median_errors"] = errors.median().to_dict()
        points = evaluated[["x", "y", "z"]].to_numpy()
        plain = partial(cluster, settings=settings.clustering.model_copy(update={"weights": ()}))
        baselines = {
            "raw_directions": by_event(plain, described(points, ("ux", "uy", "uz")), sets.node_offsets)
        }
        if settings.waves.twist:
            baselines["raw_slopes"] = by_event(plain, described(points, ("slope", "side")), sets.node_offsets)
            search = partial(search_helices, span=settings.waves.twist_span)
            baselines["helix_search"] = by_event(search, points, sets.node_offsets)
        return figures | {
            name: {"tracks": majority_figures(evaluated, own)} for name, own in baselines.items()
        }

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        names = [name for name in ("torch", "fixed") if name in metrics]
        return {f"fit_accuracy_{name}": metrics[name]["tracks"]["fit_accuracy"] for name in names}

    def merit(self, model: Model, validation: Mapping[int, Graphs]) -> float:
        outputs, _ = outputs_of(model, validation[0], backends_of(model)[-1])
        return fit_accuracy(model, validation[0], outputs)

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        if lost["unfamiliar_hits"]:
            log.warning(
                f"{lost['unfamiliar_hits']:,} hits lie at other distances or angles than those that "
                f"{model.design.name} was trained on, so their tracks may be wrong. The likely cause is "
                f"another unit or geometry. {REMEDY}"
            )
        if lost["events"]:
            log.warning(
                f"{lost['events']} events are beyond the kernel's capacity of "
                f"{model.design.hardware.kernel.max_hits} "
                f"hits, so their {lost['hits']} hits get no result. "
                "Raise `hardware.kernel.max_hits` to keep them."
            )


def outputs_of(
    model: Model, sets: Graphs, backend: str, kernel: Kernel | None = None
) -> tuple[np.ndarray, Counter[str]]:
    """Return a row for each hit, and what is lost. In fixed point, an event beyond the capacity is NaN."""
    segment = model.segments[0]
    unfamiliar = check_unit(model, sets)
    if backend == "torch":
        return segment.network.outputs(sets, segment.scaling), unfamiliar
    if backend == "onnx":
        from trackfpga.methods.transformer import onnx  # it needs an extra

        return onnx.outputs(segment, sets), unfamiliar
    fixed = model.fixed(FixedEncoder)
    fits = sets.node_counts <= model.design.hardware.kernel.max_hits
    outputs = np.full((len(sets.nodes), fixed.shape.outputs), np.nan)
    kept = fits[sets.node_graph]
    if fits.any():
        fitting = sets.take(np.flatnonzero(fits))
        outputs[kept] = fixed.outputs(fitting) if backend == "fixed" else hls.outputs(model, fitting, kernel)
    return outputs, unfamiliar + Counter(events=int((~fits).sum()), hits=int((~kept).sum()))


def tracks_of(model: Model, sets: Graphs, outputs: np.ndarray) -> np.ndarray:
    shape = model.segments[0].network.shape
    label = partial(cluster, settings=model.design.transformer.clustering, spreads=shape.unit)
    if shape.bins:
        label = partial(classify, bins=shape.bins)
    return by_event(label, outputs, sets.node_offsets)


def fit_accuracy(model: Model, sets: Graphs, outputs: np.ndarray) -> float:
    truth = sets.node_hits().assign(particle_id=sets.particle_id)
    return majority_figures(truth, tracks_of(model, sets, outputs))["fit_accuracy"]
