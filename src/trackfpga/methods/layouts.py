"""What each method's report shows, and the published work that it stands beside."""

from trackfpga.methods.interaction.report import Kalman, Tracklets, Trigger
from trackfpga.methods.sections import Layout
from trackfpga.methods.transformer.report import Edges, Transformer, Triplets

LAYOUTS: dict[str, Layout] = {
    one.__name__.lower(): one() for one in (Tracklets, Trigger, Kalman, Edges, Triplets, Transformer)
}
