"""FitAccuracy under ONNX's static quantization, as in the paper's Table 1, beside our fixed-point one.

Each MODEL gets a column, on the same simulated linear events. Other events calibrate.
"""

import click
from tabulate import tabulate

from trackfpga import load_model
from trackfpga.config import Redvid
from trackfpga.detectors.redvid.simulator import simulate_redvid
from trackfpga.methods.transformer.method import fit_accuracy, outputs_of
from trackfpga.methods.transformer.onnx.graph import export
from trackfpga.methods.transformer.onnx.project import STATIC_BITS
from trackfpga.methods.transformer.onnx.runtime import events_of, quantized_statically, run_in_turn

PAPER = [0.97, 0.90, 0.90, 0.71, 0.70, None]


@click.command(help=__doc__)
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@click.option("--events", default=300, show_default=True)
def main(names: tuple[str, ...], events: int) -> None:
    static = [f"ONNX static: {a}-bit activations, {w}-bit weights" for a, w in STATIC_BITS]
    columns = {"": ["floating point", *static, "ours: 8-bit activations and weights"], "the paper": PAPER}
    for model in map(load_model, names):
        sets, calibration = (model.graphs(simulate_redvid(Redvid(), events, seed))[0] for seed in (98, 97))
        whole = export(model.segments[0])
        graphs = [whole, *(quantized_statically(whole, calibration, *bits) for bits in STATIC_BITS)]
        outputs = [
            *(run_in_turn([graph], events_of(sets)) for graph in graphs),
            outputs_of(model, sets, "fixed")[0],
        ]
        columns[model.design.name] = [fit_accuracy(model, sets, own) for own in outputs]
    click.echo(tabulate(columns, "keys", "github", ("", ".2f", *[".3f"] * len(names))))


if __name__ == "__main__":
    main()
