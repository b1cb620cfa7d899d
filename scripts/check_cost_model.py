"""Compare the cost model with Yosys and the simulated Verilog, on ten varied designs of one core each."""

from pathlib import Path
from typing import Any

import click
from tabulate import tabulate

from trackfpga import Config, Run, RunFolder, estimate
from trackfpga.config import override
from trackfpga.core.files import read_json
from trackfpga.report.quantities import cycles
from trackfpga.workflow.studies.variants import SharedStages

BASE = {"simulation.events": 500, "training.epochs": 10, "training.batch_size": 8, "hardware.test_graphs": 20}
TIMES = "latency_cycles", "interval_cycles"
DESIGNS: list[tuple[Any, ...]] = [
    (3, (1, 8), {"tolerance": 0.03}, 1, None, (16, 32), (16, 32)),
    (3, (16, 24), {"tolerance": 0.02}, 16, None, (64, 128), (49, 98)),
    (4, (1, 8), {"precision": "ap_fixed<8,4>"}, 2, 4, (28, 56), (28, 56)),
    (4, (8, 16), {"tolerance": 0.01}, 3, 1, (512, 2048), (100, 250)),
    (6, (1, 8), {"tolerance": 0.005}, 7, None, (49, 98), (49, 98)),
    (6, (16, 24), {"precision": "ap_fixed<16,8>"}, 4, None, (49, 98), (5, 10)),
    (8, (8, 16), {"tolerance": 0.002}, 5, 3, (128, 384), (49, 98)),
    (8, (1, 24), {"tolerance": 0.01}, 12, None, (256, 512), (110, 170)),
    (12, (16, 24), {"tolerance": 0.008}, 2, None, (128, 384), (49, 98)),
    (16, (1, 8), {"precision": "ap_fixed<12,6>"}, 1, 1, (64, 128), (49, 98)),
]


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), default="runs/cost-model", show_default=True)
def main(out: Path) -> None:
    rows = []
    with RunFolder(out) as folder:
        for width, segment, quantization, lanes, node_lanes, (nodes, edges), timed in DESIGNS:
            hardware = {
                "lanes": lanes,
                "node_lanes": node_lanes,
                "max_nodes": nodes,
                "max_edges": edges,
                "timed_graph": timed,
            }
            changes = {
                "hardware": hardware,
                "network.width": width,
                "graphs.segments": [segment],
                "quantization": quantization,
            }
            firmware = Run(override(Config(), changes | BASE), SharedStages(folder)).firmware
            ours, measured = estimate(firmware.model), read_json(firmware.synth / "synth.json")
            times = [cycles(measured[key], measured["clock_ns"]) for key in TIMES]
            equal = "equal" if all(ours[key] == measured[key] for key in TIMES) else "differ"
            design = [width, *quantization.values(), lanes, nodes, edges]
            error = f"{ours['lut'] / measured['lut'] - 1:+.1%}"
            rows.append([*design, ours["lut"], measured["lut"], error, *times, equal])
    headers = [
        "width",
        "tolerance or type",
        "lanes",
        "most nodes",
        "most edges",
        "LUTs, model",
        "LUTs, yosys",
    ]
    headers += ["error", "latency, rtl-simulation", "interval, rtl-simulation", "the model's cycles"]
    click.echo(tabulate(rows, headers, tablefmt="github", intfmt=","))


if __name__ == "__main__":
    main()
