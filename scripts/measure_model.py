"""Print the summary table of a finished model on events with truth, as `trackfpga run` would.

CONFIG gives the targets and the selection by truth. With no INPUT, the events are simulated.
"""

from dataclasses import replace
from pathlib import Path

import click
import pandas as pd

from trackfpga import RunFolder, evaluate, load_config, load_model, read_hits
from trackfpga.files import read_json
from trackfpga.graphs.figures import graph_figures
from trackfpga.inputs import select_by_truth
from trackfpga.pipeline import Firmware
from trackfpga.pipeline.folder import seconds_of
from trackfpga.report import Results, summary_table
from trackfpga.synth import measured_backend

UNSEEN = ["seed=99", "simulation.events=500"]


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("config_file", metavar="CONFIG", type=Path)
@click.argument("inputs", metavar="[INPUT]...", type=Path, nargs=-1)
@click.option("--out", type=Path, default="runs/measured", show_default=True)
def main(name: str, config_file: Path, inputs: tuple[Path, ...], out: Path) -> None:
    model, config = load_model(name), load_config(config_file, UNSEEN)
    config, detector = (
        config.model_copy(update={"data": config.data.model_copy(update={"evaluate": inputs})}),
        model.detector,
    )
    hits = read_hits(inputs) if inputs else detector.simulated(config)
    if config.training.event_ranges:
        hits = hits[hits.event_id.between(*config.training.event_ranges[-1])]
    hits = pd.concat(select_by_truth([hits], config.data, config.seed, name))
    segments = {
        str(number): graph_figures(
            own, detector.efficiency(detector.labelled(hits), model.design, number, own)
        )
        for number, own in model.graphs(hits).items()
    }
    graphs = {"events": hits.event_id.nunique(), "hits": len(hits), "segments": segments}
    results = Results(config, graphs, evaluate(model, hits))
    if backends := model.design.backends:
        with RunFolder(out) as folder:
            firmware = Firmware(folder, model, hits)
            results = replace(
                results,
                verified={backend: firmware.verification(backend) for backend in backends},
                synth=read_json(firmware.synth / "synth.json"),
                synth_seconds=seconds_of(firmware.project(measured_backend(config)))
                + seconds_of(firmware.synth),
            )
    click.echo(summary_table(results))


if __name__ == "__main__":
    main()
