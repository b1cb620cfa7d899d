"""The reduced detector of REDVID."""

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.detectors.checks import Require
from trackfpga.detectors.detector import Detector, side_and_end_views
from trackfpga.detectors.redvid.fitting import fit_spirals
from trackfpga.detectors.redvid.simulator import simulate_redvid

CYLINDRICAL = ("hit_r", "hit_theta", "hit_z")
DIRECTION = ("r_d", "theta_d", "z_d")
USUAL_DISTANCE, MAX_DISTANCE = 15.0, 1000.0
MAX_ANGLE = 20 * np.pi
"""A helix may count its turns."""


class Redvid(Detector):
    name = "redvid"
    columns = ("x", "y", "z")
    integers = ("track_id",)
    optional = ("track_id", *DIRECTION, "px", "py", "pz", "radial_coeff", "pitch_coeff", "azimuthal_coeff")
    methods = ()
    simulator_keys = ("simulation.events", "redvid")

    @property
    def layouts(self) -> list[tuple[str, ...]]:
        return [*super().layouts, ("event_id", *CYLINDRICAL)]

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        """REDVID's own tables are cylindrical, and call the particle `track_id`."""
        own = "x" not in hits
        for name in CYLINDRICAL if own else self.columns:
            require(hits[name].abs() < MAX_DISTANCE, name, "is far outside the detector. Check the unit.")
        if own:
            require(hits.hit_theta.abs() < MAX_ANGLE, "hit_theta", "is too large an angle. Give radians.")
        for cylindrical, cartesian in ((CYLINDRICAL, self.columns), (DIRECTION, ("px", "py", "pz"))):
            if set(cylindrical) <= set(hits):
                r, theta, z = (hits[name] for name in cylindrical)
                hits = hits.assign(
                    **dict(zip(cartesian, (r * np.cos(theta), r * np.sin(theta), z), strict=True))
                )
        if own and "track_id" in hits:
            hits = hits.assign(particle_id=hits.track_id)
        return hits.drop(columns=["track_id", *CYLINDRICAL, *DIRECTION], errors="ignore")

    def resembles(self, hits: pd.DataFrame) -> bool:
        """Most detectors' tables have x, y and z, but few are so small."""
        return bool((hits[list(self.columns)].abs() < USUAL_DISTANCE).all(axis=None))

    def simulate(self, config: Config) -> pd.DataFrame:
        return simulate_redvid(config.redvid, config.simulation.events, config.seed)

    def fit(self, hits: pd.DataFrame, design: Design) -> pd.DataFrame:
        """A model that gives a helix's parameters is one for helices."""
        if {"twist", "pitch_coeff"}.isdisjoint(design.transformer.parameters):
            return super().fit(hits, design)
        return fit_spirals(hits, design.transformer.waves.twist_span[1])

    def views(self, hits: pd.DataFrame) -> list[dict[str, np.ndarray]]:
        return side_and_end_views(hits, "")
