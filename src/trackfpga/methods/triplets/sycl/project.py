"""Writes the SYCL sources with their test vectors, and scores through them."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.files import read_arrays
from trackfpga.core.table_reading import read_numbers
from trackfpga.core.table_writing import write_table
from trackfpga.core.templating import render
from trackfpga.detectors.velo.geometry import MODULES
from trackfpga.hardware.bench import REMEDY
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.graphs import UNBOUNDED, Cuts
from trackfpga.methods.triplets.nearest import STATIONS, Stations, kink_limit
from trackfpga.methods.triplets.planes import LENGTH_FRACTION, SLOPE_FRACTION, TURN_BITS, Planes
from trackfpga.methods.triplets.sycl import running
from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format
from trackfpga.nn.model import Model

HERE = Path(__file__).parent
RESULT = ("left", "middle", "right", "logit")
COMMON_SOURCES = ("main.cpp", "kernels.hpp", "pipes.hpp", "triplet.hpp")
EVERY_LOGIT = -(2**30)


def write(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    if hits is None:
        raise InputError("The back end sycl takes its test vectors from events. Give some hits.")
    _write_sources(model, folder / "src")
    shutil.copyfile(HERE / "README.md", folder / "README.md")
    rows, starts = _inputs(model, Planes.of(hits))
    found = model.graphs(hits)[0]
    expected = np.column_stack([found.edge_index.T, model.fixed(FixedTrackNN).logits(found)])
    write_table(pd.DataFrame(running.in_order(expected), columns=RESULT), folder / "vectors/triplets.csv")
    np.savez(folder / "vectors/hits.npz", hits=rows, starts=starts)


def check(folder: Path, core: str, simulator: str) -> int:
    events = read_arrays(folder / "vectors/hits.npz")
    path = folder / "vectors/triplets.csv"
    expected = read_numbers(path, required=RESULT, integers=RESULT)
    found, profile = running.run(running.build(folder / "src"), events["hits"], events["starts"], EVERY_LOGIT)
    if not len(expected):
        raise CheckError(f"{path} holds no triplet, so nothing was checked.")
    if not np.array_equal(found, expected):
        both = expected.merge(
            pd.DataFrame(found, columns=RESULT), "outer", RESULT[:3], suffixes=("", "_found")
        )
        cause = "a triplet comes twice"
        for *hits, wanted, given in both[both.logit != both.logit_found].head(1).itertuples(index=False):
            cause = f"the triplet of hits {hits} has the logit {given:g}, but {wanted:g} is expected"
        raise CheckError(f"{path}: {cause}.\n{REMEDY}")
    if not (folder / "profile.csv").exists():
        profile.to_csv(folder / "profile.csv")
    return len(found)


def scored(model: Model, planes: Planes, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the triplets that the kernels find and score `least` or more, and their scores."""
    fixed = model.fixed(FixedTrackNN)
    rows, starts = _inputs(model, planes)
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        _write_sources(model, Path(folder))
        found, _ = running.run(running.build(Path(folder)), rows, starts, fixed.logit_cut(least))
    return found[:, :3].T, fixed.to_scores(found[:, 3])


def _inputs(model: Model, planes: Planes) -> tuple[np.ndarray, np.ndarray]:
    """Return five numbers a hit, and where each module starts, or for `nearest` each station."""
    search = model.design.triplets.search
    rows, starts = planes.hits, planes.starts
    cell, cells, counts = "Module", MODULES, np.diff(starts)
    if search.mode == "nearest":
        points, starts = Stations.of(planes)
        rows = np.pad(points, ((0, 0), (0, 2)))
        cell, cells, counts = "Station", STATIONS, np.minimum(np.diff(starts), search.max_station_hits)
    room = model.design.hardware.sycl.max_module_hits
    if counts.max(initial=0) > room:
        event, number = divmod(int(counts.argmax()), cells)
        raise InputError(
            f"{cell} {number} of event {planes.event_id[event]} has {counts.max()} hits, "
            f"and a manager holds {room}. Raise `hardware.sycl.max_module_hits`."
        )
    return rows, starts


def _write_sources(model: Model, folder: Path) -> None:
    search = model.design.triplets.search
    features = model.design.triplets.features
    constants = model.design.hardware.sycl.model_dump()
    constants["crowd_of_two_cells"] = int(features == "nearest" and search.mode != "nearest")
    if search.mode == "nearest":
        header, gaps = "nearest.hpp", [(1, 1)]
        constants |= {
            "modules": STATIONS,
            "capacity": search.max_station_hits,
            "max_kink": kink_limit(search),
        }
    else:
        header, gaps = "window.hpp", sorted(set(search.gaps))
        constants |= {"modules": MODULES, "capacity": UNBOUNDED} | Cuts.of(search)._asdict()
        constants |= {
            "length_fraction": LENGTH_FRACTION,
            "slope_fraction": SLOPE_FRACTION,
            "turn_bits": TURN_BITS,
        }
    layers = [_layer(*pair) for pair in model.fixed(FixedTrackNN).layers]
    folder.mkdir(parents=True, exist_ok=True)
    design = render(HERE / "design.hpp.j2", constants=constants, gaps=gaps, layers=layers)
    (folder / "design.hpp").write_text(design)
    shutil.copyfile(HERE / header, folder / "search.hpp")
    shutil.copyfile(HERE / f"{features}_features.hpp", folder / "features.hpp")
    for name in COMMON_SOURCES:
        shutil.copyfile(HERE / name, folder / name)


def _layer(layer: Dense, inputs: list[Format]) -> dict[str, Any]:
    weights, biases, fraction = layer.exact_sum(inputs)
    output = layer.output
    lacking = max(output.fraction - fraction, 0)
    return {
        "type": "int32_t" if layer.reach(inputs) * 2**lacking < 2**30 else "int64_t",
        "weights": (weights.T << lacking).tolist(),
        "biases": ((biases << lacking) + output.rounding_term(fraction)).tolist(),
        "dropped": fraction + lacking - output.fraction,
        "low": max(output.low, 0) if layer.relu else output.low,
        "high": output.high,
    }
