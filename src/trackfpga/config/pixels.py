"""The config keys of graphs on TrackML's pixel detector."""

from typing import Literal

from pydantic import Field

from trackfpga.config.section import Section


class PixelGraph(Section):
    """Which pairs of TrackML's pixel hits become an edge, and how an event is cut into sectors."""

    max_phi_slope: float = Field(2.62e-4, gt=0, le=0.01)
    """Largest abs(dphi/dr), radians a mm. A track of 1 GeV/c has 3e-4."""
    max_z0: float = Field(150.0, gt=0)
    """Farthest from the centre that an edge's line in r-z may meet the beam, mm."""
    phi_sectors: int = Field(1, ge=1, le=64)
    """Equal parts of the azimuth, from -pi."""
    eta_sectors: int = Field(1, ge=1, le=64)
    """Equal parts of the pseudorapidity from -4 to 4. The outer two also take what lies beyond."""
    border: Literal["copy", "drop"] = "copy"
    """An edge belongs to its outer hit's sector. If its inner hit lies in another, `copy` puts that hit
    into both, and `drop` leaves the edge out."""
