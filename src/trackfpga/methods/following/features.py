"""What the network knows of a candidate, as small integers. features.md.j2 explains each."""

import numpy as np

from trackfpga.methods.following.helix import CURVATURE_AT_1_GEV
from trackfpga.methods.following.search import Candidates
from trackfpga.nn.perceptron.fixed import FEATURE

FEATURES = (
    *("odds", "seed_odds", "pixel_odds", "overlap_odds", "weakest", "rival", "chi2"),
    *("pixel_layers", "strip_layers", "overlaps", "inner_holes", "holes", "outer_holes"),
    *("curvature", "eta", "z0", "impact", "impact_pull", "first_radius", "certain"),
)


def candidate_features(candidates: Candidates) -> np.ndarray:
    """Return a row of `FEATURES` for each candidate."""
    own = candidates.summaries
    mean, spread = candidates.beam
    values = {
        **{name: 16 * np.arcsinh(own[name] / 4) for name in FEATURES[:5]},
        "rival": 16 * np.arcsinh(_lead_over_rivals(candidates) / 2),
        "chi2": 16 * np.log1p(own["chi2"]) - 16,
        "pixel_layers": 16 * own["pixel_layers"] - 64,
        "strip_layers": 8 * (own["layers"] - own["pixel_layers"]) - 16,
        "overlaps": 8 * (own["pixel_hits"] - own["pixel_layers"]),
        **{name: 16 * own[name] for name in ("inner_holes", "holes", "outer_holes")},
        "curvature": 16 * np.arcsinh(np.abs(own["curvature"]) / CURVATURE_AT_1_GEV) - 24,
        "eta": 16 * np.arcsinh(np.abs(own["slope"])) - 32,
        "z0": 16 * np.arcsinh(np.abs(own["z0"] - mean) / np.hypot(spread, 1)) - 16,
        "impact": 12 * np.arcsinh(np.abs(own["impact"]) / 0.2) - 24,
        "impact_pull": 12 * np.arcsinh(np.abs(own["impact_pull"])) - 16,
        "first_radius": 24 * np.log(own["first_radius"] / 64),
        "certain": 16 * (np.arange(len(own)) < candidates.certain),
    }
    table = np.nan_to_num(np.column_stack([values[name] for name in FEATURES]))
    return np.clip(np.rint(table), FEATURE.low, FEATURE.high).astype(np.int8)


def _lead_over_rivals(candidates: Candidates) -> np.ndarray:
    """Return each candidate's odds, less the best odds of any on its hits, as a mean over those hits."""
    odds = candidates.summaries["odds"]
    candidate, place = np.nonzero(candidates.rows >= 0)
    hit = candidates.rows[candidate, place]
    best = np.full(hit.max(initial=0) + 1, -np.inf, odds.dtype)
    np.maximum.at(best, hit, odds[candidate])
    sums, counts = (np.bincount(candidate, own, len(odds)) for own in (best[hit], None))
    return odds - sums / counts
