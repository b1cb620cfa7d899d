"""Measure a whole-track model on Geant4 samples, with a perfect detector and with a damaged one.

The damaged one has station 3 and 3% of all tubes dead, and each layer displaced by 300 micrometres (one sigma
in x, y and z). It is measured on the first events, with that declared, and without.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from geant4 import beam_momentum, read_passages

from trackfpga import Model, load_model
from trackfpga.detectors.panda import geometry
from trackfpga.methods.fitted.report import QUANTITIES, fit_quantity
from trackfpga.methods.kalman.metrics import track_figures
from trackfpga.methods.kalman.report import pull_width
from trackfpga.methods.kalman.tracking import tracks_of

DEAD_STATION, DEAD_SHARE, DISPLACEMENT = 3, 0.03, 0.03
DAMAGED_EVENTS = 1000
FIGURES = "efficiency", "measured", "ghost_rate", "clone_rate", "right_charge", "momentum_error"


def damage(folder: Path) -> dict[str, Path]:
    rng = np.random.default_rng(1)
    tubes = geometry.tubes()
    dead = (tubes.chamber_id == DEAD_STATION) | (rng.random(len(tubes)) < DEAD_SHARE)
    tubes.loc[dead, ["tube_id"]].to_csv(folder / "dead.csv", index=False)
    shifts = pd.DataFrame(rng.normal(0, DISPLACEMENT, (geometry.LAYERS, 3)), columns=["dx", "dy", "dz"])
    shifts.assign(layer_id=shifts.index + 1).to_csv(folder / "alignment.csv", index=False)
    return {"conditions.dead_tubes": folder / "dead.csv", "conditions.alignment": folder / "alignment.csv"}


def figures(model: Model, hits: pd.DataFrame) -> dict:
    return track_figures(hits, tracks_of(model, hits))


@click.command(help=__doc__)
@click.argument("samples", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--model", "name", default="panda-fts", show_default=True)
def main(samples: tuple[Path, ...], name: str) -> None:
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for path in samples:
            model = load_model(name).with_settings({"conditions.beam_momentum": beam_momentum(path)})
            damaged = model.with_settings(damage(Path(folder)))
            own = figures(model, read_passages(path, model.design.conditions))
            hits = read_passages(path, damaged.design.conditions).query(f"event_id < {DAMAGED_EVENTS}")
            columns[f"{beam_momentum(path):g} GeV/c"] = {
                "particles to find": f"{own['particles']:,}",
                **{QUANTITIES[key].name: fit_quantity(own, key) for key in FIGURES},
                "width of the q/p pulls": pull_width(own, "q_over_p"),
                "efficiency, damaged and declared": fit_quantity(figures(damaged, hits), "efficiency"),
                "efficiency, damaged and not declared": fit_quantity(figures(model, hits), "efficiency"),
            }
    click.echo(pd.DataFrame(columns).rename_axis("beam momentum").to_markdown(disable_numparse=True))


if __name__ == "__main__":
    main()
