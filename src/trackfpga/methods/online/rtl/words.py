"""The words of the core's two streams."""

from trackfpga.detectors.panda.geometry import LAYERS
from trackfpga.hardware.rtl.streams import Field, Stream
from trackfpga.methods.online.layout import FINE, FRONT_Z, TIME_BITS, TUBE_BITS, Y_UNIT
from trackfpga.methods.online.running import LOSSES
from trackfpga.methods.online.stages.maps import HIT_TIME_BITS

HITS = Stream(
    name="s_hits",
    lanes=LAYERS,
    fields=(
        Field("time", TIME_BITS, "of the leading edge, in ticks of 0.5 ns; it wraps"),
        Field("tube", TUBE_BITS, "`tube_id` less that of the layer's first tube"),
        Field("valid", 1, "whether the record holds a hit"),
    ),
)
PARAMETERS = (
    Field("t0", 32, f"of the collision, in ticks; it wraps at {TIME_BITS} bits"),
    Field("x", 32, f"at z = {FRONT_Z:.2f} cm, in units of {FINE:.6g} cm", signed=True),
    Field("y", 16, f"there, in units of {Y_UNIT:.6g} cm", signed=True),
    Field("tx", 16, "dx/dz there, times 2^14", signed=True),
    Field("ty", 16, "dy/dz there, times 2^11", signed=True),
    Field("q_over_p", 32, "in c/GeV, times 2^14", signed=True),
    Field("score", 16, "the network's logit times 32, or the count of the cuts times 8", signed=True),
)
TRACKS = Stream(
    name="m_tracks",
    lanes=1,
    fields=(*PARAMETERS, *(Field(f"hit{layer + 1}", HIT_TIME_BITS + TUBE_BITS) for layer in range(LAYERS))),
    user_bits=len(LOSSES),
)
