"""Print the summary table of a finished model on events with truth, as `trackfpga run` would.

CONFIG gives the selection by truth. With no INPUT, the events are simulated.
"""

from pathlib import Path

import click
import pandas as pd

from trackfpga import RunFolder, evaluate, load_config, load_model, read_hits
from trackfpga.detectors.selection import select_by_truth
from trackfpga.report import Results, summary_table
from trackfpga.workflow import Firmware
from trackfpga.workflow.run import with_firmware
from trackfpga.workflow.steps import counted_graphs

UNSEEN = ["seed=99", "simulation.events=500"]


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("config_file", metavar="CONFIG", type=Path)
@click.argument("inputs", metavar="[INPUT]...", type=Path, nargs=-1)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a key of CONFIG.")
@click.option("--firmware/--no-firmware", default=True, help="Also check and synthesise the cores.")
@click.option("--out", type=Path, default="runs/measured", show_default=True)
def main(
    name: str,
    config_file: Path,
    inputs: tuple[Path, ...],
    settings: tuple[str, ...],
    firmware: bool,
    out: Path,
) -> None:
    model, config = load_model(name), load_config(config_file, [*UNSEEN, *settings])
    config, detector = (
        config.model_copy(update={"data": config.data.model_copy(update={"evaluate": inputs})}),
        model.detector,
    )
    hits = read_hits(inputs) if inputs else detector.simulated(config)
    if config.training.event_ranges:
        hits = hits[hits.event_id.between(*config.training.event_ranges[-1])]
    hits = pd.concat(select_by_truth([hits], config.data, config.seed, name))
    results = Results(config, counted_graphs(model.design, hits)[1], evaluate(model, hits))
    if firmware:
        with RunFolder(out) as folder:
            results = with_firmware(results, Firmware(folder, model, hits))
    click.echo(summary_table(results))


if __name__ == "__main__":
    main()
