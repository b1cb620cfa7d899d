"""How the online tracker is trained, applied and evaluated."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.workers import Workers
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.fitted.plausibility import watched
from trackfpga.methods.method import Method, Output
from trackfpga.methods.online.candidates import candidate_graphs
from trackfpga.methods.online.fixed import FixedChooser
from trackfpga.methods.online.loading import HARMLESS_SPREAD_NS, offset_spread
from trackfpga.methods.online.metrics import online_figures
from trackfpga.methods.online.running import run_model
from trackfpga.methods.online.tracking import Runner, output_of, pieces
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.training import Trained, Watch, fit

log = logging.getLogger(__name__)


class Online(Method):
    fixed_kind = FixedChooser
    fits_tracks = True
    takes_streams = True
    unused_columns = ("tot",)

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: candidate_graphs(hits, design)}

    def load_network(self, shape: Mapping[str, Any]) -> Any:
        from trackfpga.methods.online.network import Chooser, Shape  # torch is slow to import

        return Chooser(Shape.model_validate(shape))

    def threshold(self, design: Design, segment: Segment) -> float:
        return design.online.threshold

    def fit(self, config: Config, train: Graphs, validation: Graphs, watch: Watch) -> tuple[Scaling, Trained]:
        scaling = Scaling.none()
        return scaling, fit(
            lambda: self.load_network({}), train, validation, scaling, config.training, config.seed, watch
        )

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedChooser:
        return FixedChooser.rounded(segment.network)

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        raise InputError(
            f"{model.design.name} puts out tracks, and scores no edges. Use `track`, on a stream."
        )

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        raise InputError(
            f"{model.design.name} takes the triggerless stream, and these are framed events. "
            "Give it a table of tube_id and time, or use panda-fts."
        )

    def track_stream(
        self, model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers
    ) -> Iterator[Output]:
        """The chip has no floating-point form, so `torch` gives what `fixed` does."""
        setup, run = setup_of(model.design.conditions), runner(backend)

        def track(chunks: Iterator[pd.DataFrame]) -> Iterator[Output]:
            count = 0
            for output in workers.map(output_of, ((*piece, model, setup, run) for piece in pieces(chunks))):
                for table in output.tables:
                    table["track_id"] += count * (table.track_id >= 0)
                count += len(output.tables[1])
                yield output

        return watched(track, chunks, setup)

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        return self.assess(model, hits)[0]

    def assess(self, model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        figures, matches = online_figures(model, hits)
        return figures, {"matches": matches}

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        names = "measured", "efficiency", "ghost_rate", "clone_rate", "momentum_error", "t0_error_ns"
        return {name: metrics[config.online.chooser][name] for name in names}

    def uncertainties(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        return metrics[config.online.chooser]["uncertainties"]

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        if model.design.conditions.field_map:
            log.warning(
                "The online tracker has the dipole's shape built in, and takes only the map's strength."
            )
        if (spread := offset_spread(setup_of(model.design.conditions))) > HARMLESS_SPREAD_NS:
            log.warning(
                f"The time offsets spread over {spread:.0f} ns, which costs the online tracker tracks "
                "and makes clones. Even out the links' delays before the chip."
            )
        if +lost:
            counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in (+lost).items())
            log.warning(
                f"The chip could not keep up with every burst: {counts}. "
                "Some drops are usual. If many tracks are missing, mask any hot tubes."
            )


def runner(backend: str) -> Runner:
    if backend != "rtl":
        return run_model
    from trackfpga.methods.online.rtl.project import simulator  # Amaranth is slow to import

    return simulator()
