"""The registers of the online tracker."""

from trackfpga.detectors.panda.geometry import LAYERS
from trackfpga.hardware.registers import Register, RegisterMap
from trackfpga.methods.online.layout import TUBE_BITS

NAME = "online"
FEATURES, HIDDEN = 24, 16
NO_RADIUS = 127
"""In `radius`, for a time that no hit of the track can have."""
RADIUS_CODES = 16
BUSY, SILENT = RADIUS_CODES, RADIUS_CODES + 1
"""The codes of a tube without a radius: it has fired too early or too late to tell, or has not fired."""


def _counter(name: str, meaning: str) -> Register:
    return Register(name, 32, meaning, kind="counter")


REGISTERS = RegisterMap(
    NAME,
    (
        _counter("hits", "hits offered"),
        _counter("masked_hits", "hits of dead tubes, which are left out"),
        _counter(
            "late_hits", "hits dropped, as they came over `lateness` cycles after their time, or before it"
        ),
        _counter("dropped_seeds", "pairs of hits that found no room"),
        _counter("dropped_candidates", "candidates that found no room"),
        _counter("tracks", "tracks put into the output FIFO"),
        _counter("dropped_tracks", "tracks that found the output FIFO full"),
        Register("lateness", 8, "cycles by which a hit may be late"),
        Register("drift_cycles", 7, "cycles that a seed waits for the slowest hit of its track"),
        Register("drift_gain", 8, "mean drift time per radius, in 1/32 tick for 1/256 column"),
        Register("field_scale", 16, "the field at a beam of 15 GeV/c over the present one, times 1024"),
        Register("line_votes", 5, "least votes for a line in the vertical layers of stations 1-2"),
        Register("line_margin", 5, "votes by which a line must beat an equal one before it"),
        Register("front_hits", 5, "least hits in stations 1-2"),
        Register("middle_hits", 5, "least hits in stations 3-4, for a track that points into them"),
        Register("back_hits", 5, "least hits in stations 5-6 for those to count"),
        Register("shared_hits", 6, "hits that two tracks must share for the worse to be dropped"),
        Register("use_cuts", 1, "1 puts the cuts in the network's place"),
        Register("threshold", 12, "least score of a track; the network's is its logit times 32", signed=True),
        Register("model_id", 32, "a checksum of the fixed-point model that is loaded"),
        Register("gates", 7, "largest residual of a hit in each fit, in 1/256 column", count=6),
        Register("origins", 18, "by layer: the position of x = 0, plus half a column", count=LAYERS),
        Register("depths", 7, "by layer: its z less that of its double layer, in 1/64 pitch", LAYERS, True),
        Register("biases", 14, "of the hidden units, and then of the score", HIDDEN + 1, True),
        Register(
            "weights", 8, "by hidden unit and feature, and then of the score", HIDDEN * (FEATURES + 1), True
        ),
        Register("radius_code", 5, "by drift time in cycles: the radius in 1/32 column, or 16 for none", 64),
        Register("radius", 7, "by drift time in ns: the radius in 1/256 column, or 127 for none", 256),
        Register(
            "pairs",
            16,
            "by gap between two wires and delay between their hits: the first's drift time and radius",
            2048,
        ),
        Register(
            "tubes",
            24,
            "512 a layer, by tube: column (8:0), split (9), lower (10), alive (11), time offset (23:12)",
            LAYERS << TUBE_BITS,
        ),
    ),
)
