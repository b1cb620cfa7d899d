"""What a run trains on: framed events, the bursts of a stream, or a mix of both at several rates."""

import numpy as np
import pandas as pd

from trackfpga.config import Conditions, Simulation
from trackfpga.detectors.panda.conditions import SIMULATED_SETTING, setup_of
from trackfpga.detectors.panda.geometry import tubes
from trackfpga.detectors.panda.simulator.events import simulate_hits
from trackfpga.detectors.panda.simulator.stream import overlay, simulate_stream
from trackfpga.detectors.panda.stream import in_bursts

UNUSED = ["chamber_id", "skewed", "true_x"]
WITHOUT_TOT = 4
"""One in so many bursts of a mix has no `tot`, so that a network learns to do without."""


def simulate_sample(settings: Simulation, seed: int, conditions: Conditions) -> pd.DataFrame:
    """In a mix, a burst's hits have no `iso`, and an event's no `time`."""
    if settings.rate:
        return in_bursts(simulate_stream(settings, seed, conditions))
    hits = simulate_hits(settings, seed, conditions).drop(columns=UNUSED)
    if not settings.rates:
        return hits
    rng = np.random.default_rng([seed, 1])
    setup = setup_of(conditions)
    event, share = np.divmod(hits.event_id, len(settings.rates))
    parts: list[pd.DataFrame] = []
    next_id = 0
    for (place, momentum), own in hits.assign(event_id=event).groupby(
        [share, hits.get(SIMULATED_SETTING, 0 * share)]
    ):
        if rate := settings.rates[place]:
            events = range(own.event_id.min(), own.event_id.max() + 1)
            own = in_bursts(pd.concat(overlay([(events, own)], rate, settings.noise_rate, setup, rng)))
            own["layer_id"] = tubes().layer_id.to_numpy()[own.tube_id - 1]  # gaps would make it a float
            own["tot"] = own.tot.mask(own.event_id % WITHOUT_TOT == WITHOUT_TOT - 1)
            own = own.assign(**{SIMULATED_SETTING: momentum}) if settings.beam_momenta else own
        parts.append(own.assign(event_id=own.event_id - own.event_id.min() + next_id))
        next_id = parts[-1].event_id.max() + 1
    return pd.concat(parts, ignore_index=True)
