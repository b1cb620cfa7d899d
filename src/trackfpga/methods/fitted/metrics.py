"""Efficiency, ghosts, clones and the quality of the fit, for whole tracks."""

from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.keys import PARTICLE
from trackfpga.core.ratios import ratio
from trackfpga.core.uncertainties import median_error, share_error
from trackfpga.methods.fitted.matching import PULLED
from trackfpga.nn.metrics import GHOST_BELOW_PURITY

MOMENTUM_BINS = (0.5, 1, 1.5, 2, 3, 5, 7, 10, np.inf)
ANGLE_BINS = (0, 1, 2, 3, 4, 6, 8, 10, 90)
MEASURED_WITHIN = 0.1
ONE_SIGMA = 0.6827
WIDTH_ERROR = 0.96
"""The error of a Gaussian's `width`, as a share of it, times the root of the number of values."""


def figures_of(matches: pd.DataFrame) -> dict[str, Any]:
    """Compare the tracks of 12 hits or more with the particles that have a mean pz of 0.5 GeV/c in 24 layers.

    A particle is found if 80% of a track's hits are its own, and are 80% of its hits; for `perfect`, all are.
    Both are shares of the particles. A ghost has a lower purity, and a clone is a further pure track of one
    particle; both are shares of the tracks. `measured` is the share of the long particles that have a pure
    track with q/p right to 10%. The fit's figures are those of `well_measured` tracks. `matches` is
    from `match_tracks`.
    """
    tracks = matches[matches.track_id >= 0]
    pure = pure_tracks(matches)
    wanted = matches[matches.wanted].sort_values("found").drop_duplicates(PARTICLE, keep="last")
    fast = well_measured(matches).query("true_p > 1")
    signed = fast.dropna(subset="true_charge")
    measured = pure[pure.long & (relative_error(pure).abs() <= MEASURED_WITHIN)].drop_duplicates(PARTICLE)
    shares = {
        "efficiency": (wanted.found.sum(), len(wanted)),
        "perfect": (((pure.purity == 1) & (pure.coverage == 1)).sum(), len(wanted)),
        "measured": (len(measured), wanted.long.sum()),
        "ghost_rate": ((tracks.purity < GHOST_BELOW_PURITY).sum(), len(tracks)),
        "clone_rate": (pure.duplicated(PARTICLE).sum(), len(tracks)),
        "right_charge": ((np.sign(signed.q_over_p) == signed.true_charge).sum(), len(signed)),
    }
    misses = {"momentum_error": relative_error(fast).abs()}
    pulls = {name: well_measured(matches)[f"pull_{name}"] for name in PULLED}
    timed = {}
    if "true_t0" in matches:
        misses["t0_error_ns"] = (fast.t0 - fast.true_t0).abs()
        timed["t0_pull_width"] = fast.pull_t0
    return {
        "particles": len(wanted),
        "tracks": len(tracks),
        **{name: ratio(*counts) for name, counts in shares.items()},
        **{name: float(own.median()) for name, own in misses.items()},
        **{name: width(own) for name, own in timed.items()},
        "pull_widths": {name: width(own) for name, own in pulls.items()},
        "uncertainties": {
            **{name: share_error(ratio(part, whole), whole) for name, (part, whole) in shares.items()},
            **{name: median_error(own) for name, own in misses.items()},
            **{name: width_error(own) for name, own in timed.items()},
            "pull_widths": {name: width_error(own) for name, own in pulls.items()},
        },
        "by_momentum": _binned(wanted.rename(columns={"mean_pz": "pz"}), "pz", MOMENTUM_BINS),
        "by_angle": _binned(wanted, "angle", ANGLE_BINS),
    }


def pure_tracks(matches: pd.DataFrame) -> pd.DataFrame:
    return matches[matches.wanted & (matches.purity >= GHOST_BELOW_PURITY)]


def well_measured(matches: pd.DataFrame) -> pd.DataFrame:
    """Return the pure tracks of long particles, which have crossed the whole dipole."""
    return pure_tracks(matches).query("long")


def relative_error(tracks: pd.DataFrame) -> pd.Series:
    """Of q/p."""
    return tracks.q_over_p / tracks.true_q_over_p - 1


def width(values: pd.Series) -> float:
    """Return half the range of the central 68%. That is a Gaussian's sigma, whatever a few outliers do."""
    low, high = values.astype(float).quantile([(1 - ONE_SIGMA) / 2, (1 + ONE_SIGMA) / 2])
    return float(high - low) / 2


def width_error(values: pd.Series) -> float:
    return ratio(WIDTH_ERROR * width(values), np.sqrt(values.count()))


def _binned(particles: pd.DataFrame, column: str, edges: tuple[float, ...]) -> list[dict[str, float]]:
    """Return a row for each bin with a particle. The efficiency's bounds are Wilson's, at one sigma."""
    from scipy.stats import binomtest  # slow to import, and tracking needs none of it

    rows = []
    for _, own in particles.groupby(np.digitize(particles[column], edges)):
        bounds = binomtest(int(own.found.sum()), len(own)).proportion_ci(ONE_SIGMA, "wilson")
        errors = relative_error(well_measured(own))
        resolution = width(errors) if len(errors) > 1 else np.nan
        rows.append(
            {
                column: float(own[column].mean()),
                "particles": len(own),
                "efficiency": float(own.found.mean()),
                "low": float(bounds.low),
                "high": float(bounds.high),
                "momentum_error": float(errors.abs().median()),
                "resolution": resolution,
                "resolution_error": width_error(errors) if len(errors) > 1 else np.nan,
            }
        )
    return rows
