"""The table of a scan's points, or of a study's trials."""

from typing import Any

import pandas as pd
from tabulate import tabulate

from trackfpga.report.quantities import cycles, with_error

QUALITY = {
    "auc_torch": "edge AUC, float",
    "auc_fixed": "edge AUC, fixed point",
    "edges_a_graph": "edges a graph",
    "graph_purity": "graph purity (share)",
    "graph_efficiency": "graph efficiency (share)",
    "purity": "tracklet purity (share)",
    "coverage": "tracklet coverage (share)",
    "fully_found": "fully found (share)",
    "efficiency": "track efficiency (share)",
    "long_efficiency": "long-track efficiency (share)",
    "trackml_score": "TrackML score",
    "fit_accuracy_torch": "FitAccuracy, float",
    "fit_accuracy_fixed": "FitAccuracy, fixed point",
    "ghost_rate": "ghosts (share)",
    "clone_rate": "clones (share)",
    "momentum_error": "momentum error (share)",
}
HARDWARE = {
    "latency_cycles": "latency (cycles)",
    "interval_cycles": "initiation interval (cycles)",
    "lut": "LUTs, all cores",
    "dsp": "DSPs, all cores",
    "bram": "block RAM (36 kbit)",
    "delay_ns": "critical path (ns)",
}
LONGEST_CELL = 70


def study_table(table: pd.DataFrame) -> str:
    """Leave out the columns that are empty. Figures that are the same in every row stand once, below."""
    table = table.dropna(axis=1, how="all")
    names = [name for name in table if not name.endswith("_sigma") and name != "clock_ns"]
    columns = {name: [_cell(point, name) for point in table.to_dict("records")] for name in names}
    figures = [name for name in columns if name in (*QUALITY, *HARDWARE, "source")]
    same = {name: columns.pop(name)[0] for name in figures if len(table) > 1 and len(set(columns[name])) == 1}
    text = tabulate(
        zip(*columns.values(), strict=True), list(map(_heading, columns)), "github", disable_numparse=True
    )
    notes = [f"{_heading(name)} {cell}" for name, cell in same.items()]
    return text + f"\n\nAt every point: {'; '.join(notes)}." * bool(notes)


def _heading(name: str) -> str:
    label = (QUALITY | HARDWARE).get(name, name.split(".")[-1])
    return label.removesuffix(" (share)").removesuffix(" (cycles)")


def _cell(point: dict[str, Any], name: str) -> str:
    value = point[name]
    if value is None or value != value:
        return ""
    if f"{name}_sigma" in point:
        return with_error(value, point[f"{name}_sigma"])
    if name.endswith("_cycles") and "clock_ns" in point:
        return cycles(value, point["clock_ns"])
    if isinstance(value, float) or name in HARDWARE:
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)[:LONGEST_CELL]
