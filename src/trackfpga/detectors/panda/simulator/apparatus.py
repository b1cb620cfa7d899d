"""What the simulator knows beyond the planes that the track fit shares with it."""

UPSTREAM_THICKNESS, UPSTREAM_LOG_SPREAD = 0.9, 1.2
"""The beam pipe and the detectors inside the solenoid, in radiation lengths. It is log-normal, since few
muons meet the thick parts."""
GRAMS_PER_RADIATION_LENGTH = 33.0
"""In g/cm2; between those of air and of aluminised Mylar."""
HALF_HEIGHT, HALF_WIDTH = 70.0, 220.0
"""Of the hall, beyond which a particle is lost."""
