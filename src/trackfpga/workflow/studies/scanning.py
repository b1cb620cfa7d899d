"""`scan`: any config keys against quality, cycles and area."""

import logging
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from trackfpga.config import Config
from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.files import read_json, write_json
from trackfpga.core.table_writing import write_table
from trackfpga.core.uncertainties import error_of_average, share_error
from trackfpga.detectors.paths import input_files
from trackfpga.hardware.core import measured_backend
from trackfpga.hardware.cost_model import estimate
from trackfpga.methods.method import method_of
from trackfpga.report import save_figure, scan_plot
from trackfpga.report.tables import clock_of
from trackfpga.workflow import Run, RunFolder
from trackfpga.workflow.studies.trials import has_luts
from trackfpga.workflow.studies.variants import SharedStages, check_keys, value_of, variant

log = logging.getLogger(__name__)


def scan(config: Config, folder: RunFolder) -> pd.DataFrame:
    """Return a row for each point of `config.scan`, and write it with its plots to `scan/` in `folder`.

    Finished points are kept, and are not run again. A point that fails has its message under `error`.
    A column `NAME_sigma` has the uncertainty of `NAME`.

    Example:
        >>> lanes = trackfpga.load_config("tiny.yaml", ["scan.keys={hardware.lanes: [1, 2]}"])
        >>> with RunFolder("run") as folder:
        ...     scan(lanes, folder).lut.is_monotonic_increasing
        True
    """
    if not config.scan.keys:
        raise InputError(
            f"{config.name} has nothing to scan. List keys under `scan.keys`, as configs/scans/ does."
        )
    check_keys(config.scan.keys, "`scan.keys`")
    store = SharedStages(folder)
    points = list(_points(config))
    rows = []
    for number, changes in enumerate(points, start=1):
        values = ", ".join(f"{key}={value}" for key, value in changes.items())
        label = f"point {number} of {len(points)}, {values}"
        try:
            point = variant(config, changes, "`scan.keys`")
            changes = {key: value_of(point, key) for key in changes}
            rows.append(changes | _cached(point, config.scan.tool, store, label) | {"error": None})
        except (InputError, CheckError) as error:
            log.warning(f"{label} failed: {error}")
            rows.append(changes | {"error": str(error)})
    if all(row["error"] for row in rows):
        raise InputError(f"Every point of the scan failed. The last: {rows[-1]['error']}")
    result = {"keys": list(config.scan.keys), "together": config.scan.together, "points": rows}
    table = pd.DataFrame(rows)
    table["error"] = table.pop("error")

    def write(out: Path) -> None:
        write_json(out / "scan.json", result)
        write_table(table.astype(dict.fromkeys(config.scan.keys, str)), out / "scan.csv")
        save_figure(scan_plot(result), out / "scan")

    folder.stage("scan", write, settings=result)
    return table


def _points(config: Config) -> Iterator[dict[str, Any]]:
    lists = config.scan.keys.values()
    for values in zip(*lists, strict=True) if config.scan.together else product(*lists):
        yield dict(zip(config.scan.keys, values, strict=True))


def _cached(config: Config, tool: str, store: SharedStages, label: str) -> dict[str, Any]:
    state = "up to date"

    def measure(out: Path) -> None:
        nonlocal state
        write_json(out / "point.json", _measure(Run(config, store), tool))
        state = "done"

    files = [*config.data.train, *config.data.evaluate]
    inputs = [*(input_files(files) if files else []), *config.checkpoints]
    settings = {"tool": tool, "config": config.model_dump(exclude={"name", "targets"})}
    figures = read_json(store.stage("point", measure, settings=settings, inputs=inputs) / "point.json")
    log.info(f"{label}: {state}")
    return figures


def _measure(run: Run, tool: str) -> dict[str, Any]:
    """Figures of several segments are their means; area is their sum, and cycles their worst."""
    results = run.physics()
    graphs = pd.DataFrame(results.graphs["segments"].values(), dtype=float)
    metrics = results.metrics
    figures = {
        "edges_a_graph": graphs.edges.mean() / results.graphs["events"],
        "graph_purity": graphs.purity.mean(),
        "graph_efficiency": graphs.efficiency.mean(),
    }
    method = method_of(run.config)
    figures |= method.headline(run.config, metrics)
    errors = method.uncertainties(run.config, metrics) | _graph_uncertainties(graphs)
    figures |= {f"{name}_sigma": errors[name] for name in list(figures) if name in errors}
    if not (has_luts(run.config) or measured_backend(run.config) == "hls"):
        return figures
    firmware = run.firmware
    hardware = (
        estimate(firmware.model, firmware.hits)
        if tool == "model"
        else read_json(firmware.synth_with(tool) / "synth.json")
    )
    measured = [name for name in hardware["evidence"] if name not in ("compared", "mismatches")]
    sources = dict.fromkeys(hardware["evidence"][name] for name in measured)
    figures |= {name: hardware[name] for name in measured}
    clock = clock_of({"clock_ns": run.config.hardware.clock_ns} | hardware)
    return figures | {"clock_ns": clock.ns, "source": " and ".join(sources)}


def _graph_uncertainties(graphs: pd.DataFrame) -> dict[str, float]:
    counts = {"purity": graphs.edges, "efficiency": graphs.true_edges}
    return {
        f"graph_{name}": error_of_average(list(map(share_error, graphs[name], of)))
        for name, of in counts.items()
    }
