"""Each uncertainty is held against the scatter of many repeated experiments."""

import numpy as np
import pandas as pd
import pytest

from trackfpga.core.uncertainties import auc_error, error_of_average, mean_error, median_error, share_error
from trackfpga.methods.fitted.metrics import width, width_error
from trackfpga.nn.metrics import edge_figures
from trackfpga.report import study_table


def scored(rng):
    labels = np.arange(400) < 150
    edges = edge_figures(labels, rng.normal(1.5 * labels), 0.5)
    return edges["auc"], auc_error(edges)


def of_a_sample(figure, error):
    def experiment(rng):
        values = pd.Series(rng.normal(size=400))
        return figure(values), error(values)

    return experiment


EXPERIMENTS = {
    "share": of_a_sample(lambda own: (own > 1).mean(), lambda own: share_error((own > 1).mean(), len(own))),
    "mean": of_a_sample(np.mean, mean_error),
    "average": of_a_sample(np.mean, lambda own: error_of_average([mean_error(own[n::2]) for n in (0, 1)])),
    "median": of_a_sample(np.median, median_error),
    "width": of_a_sample(width, width_error),
    "auc": scored,
}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_it_is_the_scatter_of_repeated_experiments(name):
    rng = np.random.default_rng(0)
    figures, errors = np.transpose([EXPERIMENTS[name](rng) for _ in range(300)])
    assert errors.mean() == pytest.approx(figures.std(), rel=0.15)


def test_a_scan_shows_uncertainties_and_times_and_says_once_what_does_not_change():
    points = pd.DataFrame(
        {"hardware.lanes": [1, 2], "auc_fixed": 0.9952, "auc_fixed_sigma": 0.0003, "latency_cycles": [9, 5]}
    )
    table, note = study_table(points.assign(clock_ns=4.0)).split("\n\n")
    assert "9 cycles (36 ns)" in table and "AUC" not in table
    assert note == "At every point: edge AUC, fixed point 0.9952 ± 0.0003."
