"""Time the OpenCL kernels beside a naive matrix kernel and beside torch, on whole TrackML events.

The network is the wide one of configs/trackml-wide.yaml; its weights do not change its time. Every time runs
from the host's graphs to the host's logits. --tune tries other tiles on the largest graphs.
"""

from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from tabulate import tabulate
from timing import fastest

from trackfpga import EdgeClassifier, Scaling, load_config, read_hits
from trackfpga.config import OpenCl, PixelGraph
from trackfpga.detectors.trackml.pixels import build_pixel_graphs
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.opencl.host import Device, Layer, Matrix, context
from trackfpga.methods.interaction.opencl.plan import kernel_source, rounded_up
from trackfpga.methods.interaction.wiring import Wiring

EVENTS = 4
NAIVE = """
__kernel void naive(__global const float *a, int a_stride, int inputs, __global const float *b,
                    __global const float *bias, int outputs, int relu, __global float *result, int first) {
    const int output = get_global_id(0), row = get_global_id(1);
    float sum = bias[output];
    for (int k = 0; k < inputs; k++) sum += a[row * a_stride + k] * b[k * outputs + output];
    result[(first + row) * outputs + output] = relu && sum < 0 ? 0 : sum;
}
"""
TRIED = [
    ((16, 16, 16), (1, 16)),
    ((32, 64, 32), (2, 16)),
    ((32, 128, 64), (4, 32)),
    ((64, 256, 64), (4, 64)),
    ((48, 256, 64), (6, 64)),
    ((96, 256, 128), (6, 64)),
    ((192, 256, 256), (6, 64)),
    ((192, 256, 256), (12, 32)),
]


class NaiveDevice(Device):
    """One work item for each output, straight from global memory. All else is the same."""

    def dense(
        self, layer: Layer, rows: Matrix, count: int, relu: bool, earlier: Any, result: Any, first: int
    ) -> None:
        arguments = *rows, layer.weights, layer.biases, layer.outputs, relu, result, first
        self.launch("naive", (layer.outputs, rounded_up(count, 4)), (16, 4), *arguments)


@click.command(help=__doc__)
@click.argument("inputs", type=Path, nargs=-1, required=True)
@click.option("--tune", is_flag=True)
def main(inputs: tuple[Path, ...], tune: bool) -> None:
    hits, device = read_hits(inputs), context().devices[0]
    hits = hits[hits.event_id.isin(hits.event_id.unique()[-EVENTS:])]
    torch.manual_seed(0)
    torch.set_num_threads(device.max_compute_units)
    wiring = Wiring.of(2, 5, load_config(Path(__file__).parents[1] / "configs/trackml-wide.yaml").network)
    network, plain, rows = InteractionNetwork(wiring), Scaling.identity(2, 5), []
    layers = FloatNetwork.of(network, plain).layers

    def built(kind: type[Device], settings: OpenCl) -> Device:
        return kind(kernel_source(layers, settings) + NAIVE, wiring.program, layers, settings)

    tiled, naive = built(Device, OpenCl()), built(NaiveDevice, OpenCl())
    for least in (2, 1.5, 1.25, 1):
        graphs = build_pixel_graphs(hits[hits.pt > least], PixelGraph(max_phi_slope=5.24e-4 / least))
        graphs = Scaling.fitted(graphs).scaled(graphs)
        ways = [
            lambda g=graphs: tiled.logits(g),
            lambda g=graphs: naive.logits(g),
            lambda g=graphs: EdgeClassifier.logits(network, g, plain),
        ]
        worst = max(np.abs(way() - ways[-1]()).max() for way in ways[:2])
        ours, simple, theirs = (
            1000 * fastest(way, repeats) / EVENTS for way, repeats in zip(ways, (5, 1, 5), strict=True)
        )
        sizes = len(graphs.nodes) // EVENTS, len(graphs.edges) // EVENTS
        rows.append([least, *sizes, ours, simple, theirs, simple / ours, theirs / ours, f"{worst:.0e}"])
    headers = (
        "pT above, GeV/c",
        "nodes",
        "edges",
        "tiled, ms",
        "naive, ms",
        "torch, ms",
        "over naive",
        "over torch",
        "largest difference",
    )
    click.echo(f"An event on {device.name}, with {device.max_compute_units} compute units:\n")
    click.echo(tabulate(rows, headers, "github", ("g", "", "", ".1f", ".0f", ".1f", ".1f", ".2f", ".0e")))
    if tune:
        devices = [built(Device, OpenCl(tile=tile, block=block)) for tile, block in TRIED]
        times = [1000 * fastest(lambda one=one: one.logits(graphs)) / EVENTS for one in devices]
        table = [
            [str(list(tile)), str(list(block)), ms] for (tile, block), ms in zip(TRIED, times, strict=True)
        ]
        click.echo("\n" + tabulate(table, ("tile", "block", "ms at 1 GeV/c"), "github", ".0f"))


if __name__ == "__main__":
    main()
