"""The report's plots of a stream, for any finder that fits tracks."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from trackfpga.config import Config
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.simulator.stream import overlaid, retimed
from trackfpga.detectors.panda.stream import is_stream
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of
from trackfpga.methods.fitted.plots import rate_plot, stream_display
from trackfpga.report.material import Plot

Finder = Callable[[pd.DataFrame], tuple[pd.DataFrame, pd.DataFrame]]
"""From a stream to the tables of `fit_tracks`."""
IN_BURSTS = "as a stream in which each event is one burst of the beam"
RATES, SHOWN_RATE, HITS_FOR_RATES = (2, 10, 20, 40), 20, 30_000
"""MHz. The first events, with about so many hits, are made into a stream at each."""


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
