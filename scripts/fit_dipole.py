"""Measure the dipole's field from PandaRoot events with truth, for `detectors.panda.field.Dipole`.

Each long muon is fitted alone. The shape is the one under which the hits are likeliest, and the true
momenta set the scale.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.optimize import minimize

from trackfpga import read_hits
from trackfpga.config import Conditions, Following
from trackfpga.core.graphs.columns import ranges
from trackfpga.core.uncertainties import median_error
from trackfpga.detectors.panda.cells import CELLS
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.field import Dipole
from trackfpga.detectors.panda.planes import build_planes
from trackfpga.methods.kalman.finder import find_tracks
from trackfpga.methods.kalman.seeds import Seeds
from trackfpga.methods.kalman.straws import Straws
from trackfpga.report.quantities import share, with_error

FIRST_GUESS = Dipole(0.6, 374, 13, 570, 23, 0.1, 0.1)
STEPS = np.array([0.02, 5, 4, 5, 5, 0.05, 0.05])
KEEP_EVERY_HIT = Following(
    max_chi2=36, hole_cost=8, max_holes=48, min_hit_score=-9, rounds=1, decay_odds=1e30, beam_depth=12
)
SEED_HITS = 12


@click.command(help=__doc__)
@click.argument("path", type=click.Path(path_type=Path))
def main(path: Path) -> None:
    hits = read_hits(path)
    particles = hits.groupby(["event_id", "particle_id"])
    hits = hits.assign(event_id=particles.ngroup())
    hits = hits[(particles.layer_id.transform("nunique") >= 32) & (particles.pz.transform("mean") > 0.5)]
    setup = setup_of(Conditions())
    straws = Straws.of(hits, setup)
    true_pz = hits.sort_values("layer_id").groupby("event_id").pz.first()
    muons = len(true_pz)
    seeds = Seeds(
        ranges(straws.starts[:-1:CELLS], np.full(muons, SEED_HITS)), SEED_HITS * np.arange(muons + 1)
    )

    def fit(dipole: Dipole) -> tuple[float, dict[str, str]]:
        planes = build_planes(dipole.field, setup.shifts, setup.dead)
        tracks = find_tracks(replace(straws, planes=planes), seeds, KEEP_EVERY_HIT).tracks.set_index(
            "event_id"
        )
        error = (tracks.p / np.sqrt(1 + tracks.tx**2 + tracks.ty**2) / true_pz - 1).fillna(1)
        chi2, miss = tracks.chi2 / tracks.ndf, 100 * error.abs()
        summary = {
            "hits that fit": share(tracks.hits.sum() / len(hits), len(hits)),
            "median chi2 / ndf": with_error(chi2.median(), median_error(chi2)),
            "median momentum error": with_error(miss.median(), median_error(miss), "%"),
        }
        return np.log1p((error / 0.01) ** 2).sum() - tracks.score.sum(), summary

    def dipole_at(steps: np.ndarray) -> Dipole:
        return Dipole(*(FIRST_GUESS + steps * STEPS).round(4).tolist())

    simplex = np.vstack([np.zeros(len(STEPS)), np.eye(len(STEPS))])
    options = {"maxfev": 150, "initial_simplex": simplex, "adaptive": True}
    best = minimize(lambda steps: fit(dipole_at(steps))[0], simplex[0], method="Nelder-Mead", options=options)
    click.echo(f"{muons} muons give `{dipole_at(best.x)}`.\n")
    uniform = Dipole(0.6, 376, 2, 571, 2, 0, 0)  # sharper edges would have an absurd field off the axis
    dipoles = {"uniform": uniform, "fitted": dipole_at(best.x), "in the package": Dipole()}
    table = pd.DataFrame({name: fit(dipole)[1] for name, dipole in dipoles.items()})
    click.echo(table.to_markdown(disable_numparse=True))


if __name__ == "__main__":
    main()
