"""What each method's report shows, and the published work that it stands beside."""

from trackfpga.report.layouts.layout import Layout
from trackfpga.report.layouts.panda import Kalman, Tracklets, Trigger
from trackfpga.report.layouts.tracks import Edges, Transformer, Triplets

LAYOUTS: dict[str, Layout] = {
    one.__name__.lower(): one() for one in (Tracklets, Trigger, Kalman, Edges, Triplets, Transformer)
}
