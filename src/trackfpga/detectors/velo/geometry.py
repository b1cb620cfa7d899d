"""LHCb's Vertex Locator: 52 modules across the beam, which alternate between its two halves.

Lengths are mm.
"""

MODULES = 52
MAX_OFFSET = 64.0
"""No hit is this far from the beam in x or y."""
INNER_RADIUS, OUTER_RADIUS = 4.5, 52.0
"""The sensors lie between these."""
MAX_Z = 1024.0
LEAST_SPACING = 5.0
"""In z, between hits of different modules."""

NOT_SOUGHT, SOUGHT, LONG = 0, 1, 2
"""The `kind` of a particle. Electrons are not sought, and long tracks reach the last tracker."""
