"""Questions that take many runs: which settings, what each one costs, and what fits."""

from trackfpga.studies.budget import Budget, fit_model, fit_run
from trackfpga.studies.scanning import scan
from trackfpga.studies.tuning import chosen_trial, tune

__all__ = ["Budget", "chosen_trial", "fit_model", "fit_run", "scan", "tune"]
