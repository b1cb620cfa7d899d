"""The report's rows, and its plots of a stream, for any finder that fits tracks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Config
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.simulator.stream import overlaid, retimed
from trackfpga.detectors.panda.stream import is_stream
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.fitted.plots import rate_plot, stream_display
from trackfpga.report.material import Plot, Results, Row, row
from trackfpga.report.quantities import known, with_error

Finder = Callable[[pd.DataFrame], tuple[pd.DataFrame, pd.DataFrame]]
"""From a stream to the tables of `fit_tracks`."""
IN_BURSTS = "as a stream in which each event is one burst of the beam"
RATES, SHOWN_RATE, HITS_FOR_RATES = (2, 10, 20, 40), 20, 30_000
"""MHz. The first events, with about so many hits, are made into a stream at each."""


class Quantity(NamedTuple):
    name: str
    side: str = ">"
    """Of a target, on which it is met."""
    unit: str = ""
    factor: float = 1


QUANTITIES = {
    "efficiency": Quantity("efficiency"),
    "perfect": Quantity("found with no hit wrong or missing"),
    "measured": Quantity("long particles measured"),
    "ghost_rate": Quantity("ghosts", "<"),
    "clone_rate": Quantity("clones", "<"),
    "momentum_error": Quantity("median momentum error", "<", "%", 100),
    "right_charge": Quantity("right charge"),
    "t0_error_ns": Quantity("median t0 error", "<", "ns"),
    "t0_pull_width": Quantity("width of the t0 pulls"),
    "chi2_per_ndf": Quantity("median chi2 / ndf"),
    "residual_width": Quantity("width of the residuals", "<", "µm", 1e4),
}


def fit_quantity(figures: Mapping[str, Any], key: str) -> str:
    """Show one of the figures that `figures_of` gave."""
    _, _, unit, factor = QUANTITIES[key]
    value, error = np.array([figures[key], figures["uncertainties"][key]], float) * factor
    return with_error(value, error, unit)


def fit_rows(
    results: Results, keys: Sequence[str], ours: Mapping[str, Any], baseline: Mapping[str, Any], source: str
) -> Iterator[Row]:
    """Leave out what the truth cannot tell, such as t0 in framed events."""
    for key in keys:
        verdict = results.verdict(key, ours.get(key), QUANTITIES[key].side)
        if key in ours and (known(ours[key]) or verdict):
            texts = [fit_quantity(own, key) for own in (ours, baseline)]
            yield row(QUANTITIES[key].name, texts[0], source, baseline=texts[1], target=verdict)


def stream_plots(
    hits: pd.DataFrame, finders: Mapping[str, Finder], setup: Setup, config: Config
) -> Iterator[Plot]:
    """`hits` are framed events or a stream, with truth. The first of `finders` is the one that is drawn."""
    hits = hits[hits.event_id.isin(hits.event_id.head(HITS_FOR_RATES))]
    play = retimed if is_stream(hits) else overlaid
    noise_rate, rng = config.simulation.noise_rate, np.random.default_rng(config.seed)
    streams = {rate: play(hits, rate, noise_rate, setup, rng) for rate in RATES}
    origin = f"the first {len(hits):,} hits, whose collisions the simulator has given new times"

    shown = hits if is_stream(hits) else streams[SHOWN_RATE]
    caption = "Each colour is one fitted track. Its hits come up to a drift time after its t0."
    caption += f" From {origin}, at {SHOWN_RATE} MHz." * (shown is not hits)
    figure = stream_display(shown, *next(iter(finders.values()))(shown))
    yield Plot("Events", "stream", "A stretch of the stream", caption, figure)

    curves = {
        label: {rate: figures_of(match_tracks(own, *find(own))) for rate, own in streams.items()}
        for label, find in finders.items()
    }
    caption = f"From {origin}. Collisions with no hit do not count towards the rate. Bars span one sigma."
    yield Plot("Tracks", "rates", "In a stream, against the rate", caption, rate_plot(curves))
