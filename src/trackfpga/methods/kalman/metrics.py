"""The figures of the Kalman finder's tracks: those of any fitted tracks, and the residuals."""

from typing import Any

import pandas as pd

from trackfpga.core.uncertainties import median_error
from trackfpga.methods.fitted.matching import match_tracks
from trackfpga.methods.fitted.metrics import figures_of, width, width_error
from trackfpga.methods.kalman.finder import Found


def matches_of(hits: pd.DataFrame, found: Found) -> pd.DataFrame:
    return match_tracks(
        hits, hits.filter(["event_id", "hit_id"]).assign(track_id=found.track_id), found.tracks
    )


def track_figures(hits: pd.DataFrame, found: Found) -> dict[str, Any]:
    matches = matches_of(hits, found)
    residual, error = found.residuals[found.track_id >= 0].T
    figures = figures_of(matches)
    figures["uncertainties"] |= {
        "chi2_per_ndf": median_error(matches.chi2 / matches.ndf),
        "residual_width": width_error(pd.Series(residual)),
    }
    return figures | {
        "chi2_per_ndf": float((matches.chi2 / matches.ndf).median()),
        "residual_width": width(pd.Series(residual)),
        "residual_pull_width": width(pd.Series(residual / error)),
    }
