"""The particles that the simulator makes and the fit assumes. Masses are GeV."""

ELECTRON, MUON, PHOTON, PION, NEUTRAL_PION, PROTON = 11, 13, 22, 211, 111, 2212
"""PDG codes. An antiparticle's is negative."""
MASS = {ELECTRON: 0.000511, MUON: 0.10566, PHOTON: 0.0, PION: 0.13957, NEUTRAL_PION: 0.13498, PROTON: 0.93827}
CHARGE = {ELECTRON: -1, MUON: -1, PHOTON: 0, PION: 1, NEUTRAL_PION: 0, PROTON: 1}
