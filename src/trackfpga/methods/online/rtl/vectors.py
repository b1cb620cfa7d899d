"""The bundle's test vectors: a steady stream, which is also timed, and one with all that can go wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Simulation
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import Setup, setup_of
from trackfpga.detectors.panda.field import Dipole
from trackfpga.detectors.panda.planes import build_planes
from trackfpga.detectors.panda.readout import Drift
from trackfpga.detectors.panda.simulator.stream import simulate_stream
from trackfpga.hardware.rtl.bench import damaged, read_vectors
from trackfpga.hardware.rtl.project import vectors_folder, write_files
from trackfpga.methods.online.layout import CYCLE_NS, TICK_NS, TIME_BITS
from trackfpga.methods.online.loading import tube_places
from trackfpga.methods.online.registers import NAME, REGISTERS
from trackfpga.methods.online.rtl.bench import build, require_equal, run_verilog, tables_of
from trackfpga.methods.online.rtl.words import TRACKS
from trackfpga.methods.online.running import Answer, run_model
from trackfpga.methods.online.tracking import register_values, tracked, traffic_of
from trackfpga.methods.online.traffic import DRAIN_CYCLES, Offers, Traffic, timed
from trackfpga.nn.model import Model

RATE = 20
"""MHz."""
MUONS = Simulation(
    rate=RATE, particles=3, fewest_particles=1, momentum=(0.7, 10), noise_rate=50, inefficiency=0.02
)
"""About as many tracks and hits as collisions have, with no need of their generator."""
EXAMPLE_HITS = 2000
COUNTERS = [own.name for own in REGISTERS.registers if own.kind == "counter"]
COLUMNS = {
    "span": ["beam_time", "cycles"],
    "offers": list(Offers._fields),
    "writes": ["cycle", "word_address", "data"],
    "resets": ["cycle"],
    "stalls": ["first", "end"],
    "tracks": ["cycle", *(field.name for field in TRACKS.fields), "tuser"],
    "counters": COUNTERS,
}


def other_conditions(setup: Setup, rng: np.random.Generator) -> Setup:
    """Return a setup in which everything is a little different, so that tracks are still found."""
    shifts = rng.normal(0, 0.01, setup.shifts.shape)
    dead = rng.random(len(setup.dead)) < 0.02
    planes = build_planes(Dipole().at_setting(4.06).field, shifts, dead)
    drift = Drift(setup.drift.radius, setup.drift.time * 0.94)
    offsets = setup.time_offsets + rng.normal(0, 1, len(dead))
    return replace(setup, planes=planes, shifts=shifts, dead=dead, drift=drift, time_offsets=offsets)


def stressed(stream: pd.DataFrame, model: Model, setup: Setup, seed: int = 0) -> Traffic:
    """Return a stream's traffic with resets, stalls, a wrap of the time, and new conditions under way.

    Near its end every tube fires twice, so the counters have some of everything: first all within 100 ns,
    which the links cannot carry, and then one after the other, which makes more pairs than there is room for.
    """
    rng = np.random.default_rng(seed)
    first, last = stream.time.iloc[[0, -1]]
    tubes = geometry.tubes()[["tube_id"]]
    flash = tubes.assign(time=first + 0.8 * (last - first) + rng.uniform(0, 100, len(tubes)))
    sweep = tubes.assign(time=flash.time.min() + 2000 + CYCLE_NS * tube_places()[1])
    hits = pd.concat([stream[list(flash)], flash, sweep]).sort_values("time", kind="stable")
    traffic = traffic_of(hits, model, setup, start=2**TIME_BITS * TICK_NS - 0.15 * (last - first))

    start, end = traffic.offers.cycle[0], traffic.cycles - DRAIN_CYCLES
    changed = model.with_settings({"online.chooser": "cuts", "online.cuts.lateness": 20})
    values = register_values(changed, other_conditions(setup, rng))
    change = timed(REGISTERS.writes(values), start + (end - start) * 2 // 5)
    change = change[change[:, 0] < end]
    resets = np.unique(rng.integers(start, change[0, 0] - 8, 2 + (end - start) // 100_000))
    # Most stalls are short, and some fill the FIFO.
    lengths = rng.integers(1, 8, end - start)
    lengths[201::600] = 800
    borders = start + np.cumsum(lengths)
    borders = borders[borders < end]
    stalls = borders[: len(borders) // 2 * 2].reshape(-1, 2)
    return replace(traffic, writes=np.vstack([traffic.writes, change]), resets=resets, stalls=stalls)


def write(model: Model, project: Path) -> None:
    setup = setup_of(model.design.conditions)
    settings = MUONS.model_copy(update={"events": max(model.design.hardware.test_graphs, 100)})
    stream = simulate_stream(settings, 0, model.design.conditions)
    folder = vectors_folder(project, NAME)
    found = tracked(stream, model, setup, run_model)
    _save(folder / "steady", traffic_of(stream, model, setup), found.answer)
    pd.DataFrame({"cycle": found.last_hits}).to_csv(folder / "steady/last_hits.csv", index=False)
    example = stream[["tube_id", "time"]].head(EXAMPLE_HITS)
    write_files(project, {f"event/{NAME}/hits.csv": example.to_csv(index=False)})
    traffic = stressed(stream, model, setup)
    _save(folder / "stressed", traffic, run_model(traffic))


def _save(folder: Path, traffic: Traffic, answer: Answer) -> None:
    tables = tables_of(traffic) | {
        "tracks": np.column_stack([answer.cycles, answer.tracks]),
        "counters": np.array([[answer.counters[name] for name in COUNTERS]]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        pd.DataFrame(rows, columns=COLUMNS[name]).to_csv(folder / f"{name}.csv", index=False)


def _load(folder: Path) -> tuple[Traffic, Answer]:
    tables = {name: read_vectors(folder / f"{name}.csv", len(columns)) for name, columns in COLUMNS.items()}
    for name in ("span", "counters"):
        if len(tables[name]) != 1:
            raise damaged(folder / f"{name}.csv")
    offers = Offers(*tables["offers"].T)
    if not np.isin(offers.layer, range(geometry.LAYERS)).all():
        raise damaged(folder / "offers.csv")
    epoch, cycles = tables["span"][0]
    traffic = Traffic(offers, tables["writes"], epoch, cycles, tables["resets"][:, 0], tables["stalls"])
    counters = dict(zip(COUNTERS, tables["counters"][0].tolist(), strict=True))
    return traffic, Answer(tables["tracks"][:, 0], tables["tracks"][:, 1:], counters)


def check(project: Path) -> int:
    """Run both sets through the Verilog as it is now, and return how many tracks were compared."""
    cases = [_load(vectors_folder(project, NAME) / name) for name in ("steady", "stressed")]
    program = build(project)
    return sum(require_equal(run_verilog(program, traffic), expected) for traffic, expected in cases)


def latencies(project: Path) -> np.ndarray:
    """Return for each track of the steady stream the cycles from its last hit in to its word out."""
    folder = vectors_folder(project, NAME) / "steady"
    traffic, expected = _load(folder)
    require_equal(given := run_verilog(build(project), traffic), expected)
    return given.cycles - read_vectors(folder / "last_hits.csv", 1)[:, 0]
