"""How the network that judges candidates is trained, applied and evaluated."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.following.events import Searched
from trackfpga.methods.following.metrics import pixel_figures
from trackfpga.methods.method import ON_THE_HOST, Method, Output, Scores, backends_of, score_graphs
from trackfpga.nn.metrics import edge_figures, quantization_figures
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.perceptron.fixed import FixedPerceptron
from trackfpga.nn.perceptron.host import float_logits
from trackfpga.nn.stored import WithoutTorch
from trackfpga.nn.training import Trained, Watch, fit

if TYPE_CHECKING:
    from trackfpga.nn.perceptron.network import Perceptron

USUAL_BITS = 7


class Following(Method):
    fixed_kind = FixedPerceptron

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: Searched.of(hits).graphs()}

    def load_network(self, shape: Mapping[str, Any]) -> "Perceptron":
        from trackfpga.methods.following.network import Judge, Layers  # it imports torch

        return Judge(Layers.model_validate(shape))

    def without_torch(self, shape: Mapping[str, Any]) -> WithoutTorch:
        return lambda weights, graphs, scaling: float_logits(weights, "layers", graphs.edges)

    def threshold(self, design: Design, segment: Segment) -> float:
        return design.following.threshold

    def fit(self, config: Config, train: Graphs, validation: Graphs, watch: Watch) -> tuple[Scaling, Trained]:
        shape = {"hidden": config.following.hidden}
        scaling = Scaling.none()
        return scaling, fit(
            lambda: self.load_network(shape), train, validation, scaling, config.training, config.seed, watch
        )

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedPerceptron:
        return FixedPerceptron.calibrated(segment.network, train, config.quantization.bits or USUAL_BITS)

    def scores(self, model: Model, graphs: Mapping[int, Graphs], backend: str) -> dict[int, Scores]:
        if backend in ON_THE_HOST:
            return super().scores(model, graphs, backend)
        from trackfpga.methods.following.core import CandidateCore  # slow to import

        core = CandidateCore(model)
        return {0: Scores.complete(core.fixed.to_scores(core.simulated_network(backend)(graphs[0].edges)))}

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        searched = Searched.of(hits.drop(columns="particle_id", errors="ignore"))
        scores = score_graphs(model, {0: searched.graphs()}, backend)[0].values
        table = hits[["event_id", "hit_id"]].assign(track_id=searched.tracks(scores, model.threshold(0)))
        return Output([table.reset_index(drop=True)], Counter())

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        searched = Searched.of(hits)
        graphs = searched.graphs()
        threshold = model.threshold(0)
        scores = {
            backend: score_graphs(model, {0: graphs}, backend)[0].values for backend in backends_of(model)
        }
        figures: dict[str, Any] = {
            backend: {"edges": edge_figures(graphs.labels, own, threshold)}
            | pixel_figures(hits, searched.tracks(own, threshold))
            for backend, own in scores.items()
        }
        if "fixed" in scores:
            figures["quantization"] = quantization_figures(graphs.labels, scores["torch"], scores["fixed"])
        return figures
