"""Train the six modules of architectures.py on toy graphs, trace them, and check `hls` and `rtl` bit for bit.

The AUC is that on other graphs than those of the training and the calibration.
"""

import click
import numpy as np
from architectures import SIX, in_our_order, scored, scores, toy_graphs, trained
from tabulate import tabulate

import trackfpga
from trackfpga.nn.metrics import edge_figures
from trackfpga.report.quantities import auc, cycles

HEADERS = (
    "module",
    "bits",
    "AUC, module",
    "AUC, fixed point",
    "hls",
    "rtl",
    "latency (model)",
    "LUTs (model)",
)


@click.command(help=__doc__)
@click.option("--width", default=4, show_default=True)
def main(width: int) -> None:
    known, unseen = toy_graphs(30), toy_graphs(100, seed=1)
    labels = in_our_order(lambda graph: graph.y, unseen)
    rows = []
    for kind in SIX:
        module = trained(kind, known, width=width)
        model = trackfpga.from_torch(module, known)
        fixed = scored(model, unseen, "fixed")
        theirs = in_our_order(lambda graph, module=module: scores(module, graph), unseen)
        differing = [np.count_nonzero(scored(model, unseen, backend) != fixed) for backend in ("hls", "rtl")]
        cost = trackfpga.estimate(model)
        rows.append(
            [
                kind.__name__,
                model.segments[0].integers.nodes.bits,
                *(auc(edge_figures(labels.astype(bool), own, 0.5)) for own in (theirs, fixed)),
                *(f"{count} of {len(fixed):,} differ" for count in differing),
                cycles(cost["latency_cycles"], model.design.hardware.clock_ns),
                cost["lut"],
            ]
        )
    click.echo(tabulate(rows, HEADERS, "github", intfmt=","))


if __name__ == "__main__":
    main()
