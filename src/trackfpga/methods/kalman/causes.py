"""What can put a kink into a track, and how often."""

from typing import NamedTuple

import numpy as np


class Cause(NamedTuple):
    new_particle: bool
    kept: float
    kept_spread: float
    kick: float
    """These three as in `KINK`."""
    per_cm: float = 0.0
    """Its chance at 1 GeV/c, for a typical mix of species. It falls with the momentum."""
    per_radiation_length: float = 0.0
    per_field: float = 0.0
    """For each radiation length too, in a field of `USUAL_KICK` or more."""


CAUSES = (
    # A pion's muon keeps 57 to 100% of the momentum, and has up to 30 MeV/c across it.
    Cause(True, 0.56, 0.06, 0.007, per_cm=0.7e-5),
    Cause(True, 0.63, 0.06, 0.014, per_cm=2.5e-5),
    Cause(True, 0.73, 0.05, 0.020, per_cm=3e-5),
    Cause(True, 0.84, 0.04, 0.020, per_cm=3e-5),
    Cause(True, 0.94, 0.03, 0.014, per_cm=2.5e-5),
    Cause(True, 0.99, 0.01, 0.007, per_cm=0.7e-5),
    # A nuclear collision, or a kaon's decay.
    Cause(True, 0.6, 0.4, 0.2, per_cm=1e-5, per_radiation_length=0.1),
    # The tail of Coulomb scattering, and an elastic collision.
    Cause(False, 1.0, 0.0, 0.004, per_radiation_length=0.6),
    Cause(False, 1.0, 0.0, 0.012, per_radiation_length=0.08),
    Cause(False, 1.0, 0.01, 0.09, per_radiation_length=0.15),
    # An electron radiates.
    Cause(False, 0.8, 0.15, 0.0, per_radiation_length=0.15),
    Cause(False, 0.4, 0.4, 0.0, per_radiation_length=0.1),
    # The field has a flaw, as some of PandaRoot's muons show.
    Cause(False, 1.0, 0.0, 0.015, per_field=2.0),
)
CAUSE_TABLE = np.array(list(CAUSES), [(name, "f8") for name in Cause._fields])
"""As compiled code reads them."""
USUAL_KICK = 0.35
"""Of the dipole, GeV/c. In a weaker field, fewer flaws are large enough to matter."""
