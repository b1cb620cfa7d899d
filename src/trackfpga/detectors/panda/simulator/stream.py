"""Events made into the triggerless stream: bursts, drift, noise and dead time."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from trackfpga.config import Conditions, Simulation
from trackfpga.core.errors import InputError
from trackfpga.core.limits import require_simulable
from trackfpga.detectors.panda import geometry, readout
from trackfpga.detectors.panda.conditions import Setup, setup_of
from trackfpga.detectors.panda.hits import MORE_TRUTH
from trackfpga.detectors.panda.pandaroot import NOISE
from trackfpga.detectors.panda.simulator.events import simulate_chunks

SHORTEST_PULSE, LONGEST_NOISE_PULSE = 15.0, 60.0
"""ns."""
STRETCH = 1e7
"""The noise of at most about so many ns is made at once."""
TRUTH = ["collision_id", "particle_id", "t0", "pz", *MORE_TRUTH]


def simulate_stream(settings: Simulation, seed: int, conditions: Conditions | None = None) -> pd.DataFrame:
    """Return the stream of `settings.events` collisions at `settings.rate`, by time.

    The arguments are those of `simulate_hits`, and so are the events.

    Returns:
        hit_id, tube_id, time and tot (ns), and the truth: collision_id, particle_id, t0 (ns), the momentum,
        charge and pdg. Noise has -1 for both ids, and zeros for the rest.

    Example:
        >>> stream = simulate_stream(Simulation(events=5, rate=20), seed=1)
        >>> stream.time.is_monotonic_increasing, "event_id" in stream
        (True, False)
    """
    require_simulable(settings.events, max(settings.particles, 1) * geometry.LAYERS * (1 + settings.noise))
    if settings.rate:
        require_simulable(settings.events, len(geometry.tubes()) * settings.noise_rate / settings.rate / 1000)
    return pd.concat(stream_chunks(settings, seed, conditions or Conditions()), ignore_index=True)


def stream_chunks(settings: Simulation, seed: int, conditions: Conditions) -> Iterator[pd.DataFrame]:
    """Yield the rows of `simulate_stream` in pieces of bounded size."""
    if not settings.rate or settings.rates or settings.beam_momenta:
        raise InputError("A stream has one rate and one magnet setting. Set `simulation.rate`, and no lists.")
    # The tubes' dead time takes the place of one hit an event.
    events = simulate_chunks(settings.model_copy(update={"one_hit_per_tube": False}), seed, conditions)
    rng = np.random.default_rng([seed, 1])
    return overlay(events, settings.rate, settings.noise_rate, setup_of(conditions), rng)


def overlay(
    events: Iterable[tuple[range, pd.DataFrame]],
    rate: float,
    noise_rate: float,
    setup: Setup,
    rng: np.random.Generator,
) -> Iterator[pd.DataFrame]:
    """Give each event a time, at a mean `rate` in MHz, and yield what the tubes then put out.

    `events` has event ids with their hits, as from `simulate_hits`. `noise_rate` is in kHz a tube.
    """
    waiting = None
    beam_time = now = 0.0
    count = 0
    for event_ids, hits in _in_stretches(events, max(1, int(STRETCH * rate / 1000))):
        beam_times = beam_time + _beam_times(len(event_ids), rate, rng)
        t0 = _with_gaps(beam_times)
        signals = _signals(hits, t0[hits.event_id - event_ids.start], setup, rng)
        noise = _noise(now, t0[-1], noise_rate, setup, rng)
        beam_time, now = beam_times[-1], t0[-1]
        pulses = _merged(pd.concat([waiting, signals, noise], ignore_index=True))
        # No later signal can lengthen a pulse that has ended, and none can come before it.
        done = (pulses.end.cummax() < now + setup.time_offsets.min()).to_numpy()
        yield _digitised(pulses[done], count)
        count += int(done.sum())
        waiting = pulses[~done]
    if waiting is not None:
        yield _digitised(waiting, count)


def overlaid(
    hits: pd.DataFrame, rate: float, noise_rate: float, setup: Setup, rng: np.random.Generator
) -> pd.DataFrame:
    """Like `overlay`, for any framed hits with truth. A straight flight fills in what they lack."""
    hits = hits.assign(**{name: hits.get(name, 0) for name in MORE_TRUTH})
    layer_id = hits.layer_id.to_numpy()
    height = geometry.LAYER.half_length[layer_id - 1]
    true_y = hits.get("true_y", (hits.z * hits.py / hits.pz).fillna(0).clip(-height, height))
    half = np.copysign(height, hits.y.where(hits.y != 0, true_y))
    event_id, events = pd.factorize(hits.event_id, sort=True)
    passages = hits.assign(
        event_id=event_id,
        tube_id=geometry.tube_at(layer_id, geometry.column_of(hits), half),
        true_y=true_y,
        flight_time=hits.get("flight_time", np.hypot(hits.x, hits.z) / readout.LIGHT_SPEED),
    )
    return pd.concat(
        overlay([(range(len(events)), passages)], rate, noise_rate, setup, rng), ignore_index=True
    )


def retimed(
    stream: pd.DataFrame, rate: float, noise_rate: float, setup: Setup, rng: np.random.Generator
) -> pd.DataFrame:
    """Like `overlaid`, for the collisions of a stream with truth. What dead time has taken stays lost."""
    hits = stream[stream.particle_id != NOISE]
    hits = hits.assign(**{name: hits.get(name, 0) for name in MORE_TRUTH})
    number, collisions = pd.factorize(hits.collision_id)
    t0 = _with_gaps(_beam_times(len(collisions), rate, rng))[number]
    time = hits.time - hits.t0 + t0
    end = time + hits.get("tot", pd.Series(np.nan, hits.index)).fillna(setup.drift.longest)
    signals = hits[["tube_id", *TRUTH]].assign(t0=t0, time=time, end=end)
    noise = _noise(0, t0.max(), noise_rate, setup, rng)
    result = _digitised(_merged(pd.concat([signals, noise], ignore_index=True)), 0)
    return result if "tot" in hits and not hits.tot.hasnans else result.drop(columns="tot")


def _beam_times(count: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Return the times of collisions, on a clock that stands still in the beam's gaps."""
    duty = readout.BURST / (readout.BURST + readout.BEAM_GAP)
    return np.cumsum(rng.exponential(1000 / rate * duty, count))


def _with_gaps(beam_times: np.ndarray) -> np.ndarray:
    return beam_times + readout.BEAM_GAP * (beam_times // readout.BURST)


def _in_stretches(
    events: Iterable[tuple[range, pd.DataFrame]], size: int
) -> Iterator[tuple[range, pd.DataFrame]]:
    for event_ids, hits in events:
        for start in event_ids[::size]:
            own = range(start, min(start + size, event_ids.stop))
            yield own, hits[hits.event_id.between(own[0], own[-1])]


def _signals(hits: pd.DataFrame, t0: np.ndarray, setup: Setup, rng: np.random.Generator) -> pd.DataFrame:
    tube_id = hits.tube_id.to_numpy()
    upwards, end = readout.readout_end(tube_id)
    along_wire = upwards * (end - hits.true_y) / readout.SIGNAL_SPEED
    arrival = t0 + hits.flight_time + along_wire + setup.time_offsets[tube_id - 1]
    start = arrival + setup.drift.time_at(hits.iso.to_numpy())
    tail = rng.normal(readout.PULSE_TAIL, readout.TAIL_SPREAD, len(hits))
    stop = np.maximum(arrival + setup.drift.longest + tail, start + SHORTEST_PULSE)
    of_particle = hits.particle_id != NOISE
    truth = hits.assign(collision_id=hits.event_id.where(of_particle, NOISE), t0=t0 * of_particle)
    return truth[["tube_id", *TRUTH]].assign(time=start, end=stop)


def _noise(start: float, stop: float, rate: float, setup: Setup, rng: np.random.Generator) -> pd.DataFrame:
    live = np.flatnonzero(~setup.dead) + 1
    count = rng.poisson(rate * 1e-6 * (stop - start) * len(live))
    tube_id = rng.choice(live, count)
    time = rng.uniform(start, stop, count) + setup.time_offsets[tube_id - 1]
    end = time + rng.uniform(SHORTEST_PULSE, LONGEST_NOISE_PULSE, count)
    noise = pd.DataFrame(dict.fromkeys(TRUTH, 0) | {"tube_id": tube_id, "time": time, "end": end})
    return noise.assign(collision_id=NOISE, particle_id=NOISE)


def _merged(signals: pd.DataFrame) -> pd.DataFrame:
    """A signal that comes while its tube is over threshold only lengthens that pulse. Return them by time."""
    signals = signals.take(np.lexsort((signals.time, signals.tube_id)))
    busy_until = signals.end.groupby(signals.tube_id).cummax().to_numpy()
    starts = (np.diff(signals.tube_id, prepend=0) > 0) | (signals.time > np.roll(busy_until, 1))
    starts = starts.to_numpy()
    pulses = signals[starts].assign(end=busy_until[np.roll(starts, -1)])
    return pulses.sort_values("time", kind="stable")


def _digitised(pulses: pd.DataFrame, first_id: int) -> pd.DataFrame:
    measured = pd.DataFrame(
        {
            "hit_id": first_id + np.arange(len(pulses)),
            "tube_id": pulses.tube_id,
            "time": pulses.time // readout.TDC_BIN * readout.TDC_BIN,
            "tot": (pulses.end - pulses.time) // readout.TDC_BIN * readout.TDC_BIN,
        }
    )
    return pd.concat([measured, pulses[TRUTH]], axis=1).reset_index(drop=True)
