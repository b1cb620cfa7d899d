"""Statistical uncertainties, of one sigma. Each is NaN where there was nothing to measure."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike


def share_error(share: float | None, of: float | None) -> float:
    """Half of Wilson's interval, which is not zero where all or none pass."""
    if share is None or not of:
        return math.nan
    return math.sqrt(of * share * (1 - share) + 0.25) / (of + 1)


def mean_error(values: ArrayLike) -> float:
    values = np.asarray(values, float)
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else math.nan


def median_error(values: ArrayLike) -> float:
    """Half the range of the values that lie within one binomial sigma of the middle."""
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return math.nan
    reach = 0.5 / math.sqrt(len(values))
    return float(np.ptp(np.quantile(values, [0.5 - reach, 0.5 + reach])) / 2)


def auc_error(edges: Mapping[str, float]) -> float:
    """Hanley and McNeil's, for what `edge_figures` gave."""
    area = edges["auc"]
    true, false = (edges[f"{kind}_passed"] + edges[f"{kind}_rejected"] for kind in ("true", "false"))
    if area is None or not (true and false):
        return math.nan
    among_true = area / (2 - area) - area**2
    among_false = 2 * area**2 / (1 + area) - area**2
    variance = area * (1 - area) + (true - 1) * among_true + (false - 1) * among_false
    return math.sqrt(abs(variance) / (true * false))


def error_of_average(errors: ArrayLike) -> float:
    """Of the plain mean of independent figures with these uncertainties."""
    errors = np.asarray(errors, float)
    return float(np.linalg.norm(errors) / len(errors))
