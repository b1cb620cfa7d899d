"""Plot quality against LUTs for rounding and for quantization-aware training, and print the points.

One panel is a core that scores PANDA's edges, and the other the trigger. LUTs are the cost model's, and the
quality is measured on simulated events. Finished points are kept in --out.
"""

from pathlib import Path

import click

from trackfpga import RunFolder, load_config, scan
from trackfpga.report import study_table
from trackfpga.report.plots.canvas import legend_above, panels

SCANS = Path(__file__).parents[1] / "configs/scans"
PANELS = {
    "aware-training": ("a core that scores edges", "auc_fixed", "edge AUC"),
    "trigger-front": ("the trigger, with 8 slots", "fully_found", "fully found tracklets (share)"),
}


@click.command(help=__doc__)
@click.option("--out", type=click.Path(path_type=Path), default="runs/quantization", show_default=True)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), default="docs/quantization.png", show_default=True
)
def main(out: Path, output: Path) -> None:
    figure, axes = panels(len(PANELS), height=3.8)
    for one, (name, (title, quality, label)) in zip(axes, PANELS.items(), strict=True):
        with RunFolder(out / name) as folder:
            points = scan(load_config(SCANS / f"{name}.yaml"), folder)
        click.echo(study_table(points) + "\n")
        points = points[points.get("trigger.frames.slots", points.lut * 0 + 8) == 8].sort_values("lut")
        for trained, own in points.groupby(points["quantization.aware.epochs"] > 0):
            one.plot(
                own.lut,
                own[quality],
                "o-",
                label="quantization-aware training" if trained else "rounded after training",
            )
        one.set(title=title, xlabel="LUTs (source: model)", ylabel=label, xlim=(0, None))
    legend_above(figure)
    figure.savefig(output, dpi=90)


if __name__ == "__main__":
    main()
