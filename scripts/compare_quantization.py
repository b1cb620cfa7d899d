"""FitAccuracy under ONNX's static quantization, beside our fixed-point one.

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
from trackfpga.report.quantities import share


@click.command(help=__doc__)
@click.argument("names", metavar="MODEL...", nargs=-1, required=True)
@click.option("--events", default=300, show_default=True)
def main(names: tuple[str, ...], events: int) -> None:
    static = [f"ONNX static: {a}-bit activations, {w}-bit weights" for a, w in STATIC_BITS]
    columns = {"FitAccuracy": ["floating point", *static, "ours: 8-bit activations and weights"]}
    hits, other_hits = (simulate_redvid(Redvid(), events, seed) for seed in (98, 97))
    particles = hits.groupby(["event_id", "particle_id"]).ngroups
    for model in map(load_model, names):
        sets, calibration = (model.graphs(own)[0] for own in (hits, other_hits))
        whole = export(model.segments[0])
        graphs = [whole, *(quantized_statically(whole, calibration, *bits) for bits in STATIC_BITS)]
        outputs = [
            *(run_in_turn([graph], events_of(sets)) for graph in graphs),
            outputs_of(model, sets, "fixed")[0],
        ]
        columns[model.design.name] = [share(fit_accuracy(model, sets, own), particles) for own in outputs]
    click.echo(tabulate(columns, "keys", "github"))


if __name__ == "__main__":
    main()
