"""Where PandaRoot keeps FTS hits: the names of its files, trees and branches."""

DIGI_ENDING, SIM_ENDING = "_digi.root", "_sim.root"
TREES = ("pndsim", "cbmsim")
"""The tree's name today, and in older files."""
TIME_BASED_LIST = "TimeBasedBranchList"

HITS, POINTS = "FTSHit", "FTSPoint"

# Each maps a column to its field, and to the type that the field has in the file.
HIT_FIELDS = {
    "x": ("fX", "float32"),
    "y": ("fY", "float32"),
    "z": ("fZ", "float32"),
    "iso": ("fIsochrone", "float64"),
    "iso_error": ("fIsochroneError", "float64"),
    "tube_id": ("fTubeID", "int32"),
    "chamber_id": ("fChamberID", "int32"),
    "layer_id": ("fLayerID", "int32"),
    "skewed": ("fSkewed", "int32"),
    "point": ("fRefIndex", "int32"),
}
POINT_FIELDS = {
    "particle_id": ("fTrackID", "int32"),
    "tube_id": ("fTubeID", "int32"),
    "true_x": ("fX", "float32"),
    "true_y": ("fY", "float32"),
    "true_z": ("fZ", "float32"),
    "px": ("fPx", "float32"),
    "py": ("fPy", "float32"),
    "pz": ("fPz", "float32"),
}

NOISE = -1
"""The fRefIndex of a hit that has no point, and so its particle_id."""
