"""Where PandaRoot keeps FTS hits: the names of its files, trees and branches."""

import numpy as np

DIGI_ENDING, SIM_ENDING = "_digi.root", "_sim.root"
DIGI_START = "digi_"
"""A run is PREFIX_digi.root with PREFIX_sim.root, or digi_SUFFIX.root with sim_SUFFIX.root."""
TREES = ("pndsim", "cbmsim")
"""The tree's name today, and in older files."""
TIME_BASED_LIST = "TimeBasedBranchList"
"""It names every buffered branch. Ordinary runs have other detectors' there."""

SORTED_HITS = ("FTSSortedHits", "FTSSortedHit")
"""A time-based file may hold its hits by time, under either name."""
TIMED_FIELDS = {"tube_id": "fTubeID", "time": "fPulse"}
"""The file's isochrones were made with the true t0, so they are not read."""

HITS, POINTS, PARTICLES = "FTSHit", "FTSPoint", "MCTrack"

FIELDS = {
    HITS: {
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
    },
    POINTS: {
        "particle_id": ("fTrackID", "int32"),
        "tube_id": ("fTubeID", "int32"),
        "true_x": ("fX", "float32"),
        "true_y": ("fY", "float32"),
        "true_z": ("fZ", "float32"),
        "px": ("fPx", "float32"),
        "py": ("fPy", "float32"),
        "pz": ("fPz", "float32"),
    },
    PARTICLES: {"pdg": ("fPdgCode", "int32")},
}
"""For each branch, a column's field, and the type that the simulator gives it."""

NOISE = -1
"""The fRefIndex of a hit that has no point, and so its particle_id."""


def charge_of(pdg: np.ndarray) -> np.ndarray:
    """Return the charges of PDG codes. An unknown code has none."""
    from particle.pdgid import three_charge  # slow to import

    codes, which = np.unique(pdg, return_inverse=True)
    return np.array([(three_charge(code) or 0) // 3 for code in codes.tolist()], np.int64)[which]
