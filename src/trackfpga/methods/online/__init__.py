"""PANDA's online tracker: the triggerless stream in and fitted tracks out, on one chip."""

from trackfpga.config.methods import MethodSpec

ONLINE = MethodSpec(
    name="online",
    method=f"{__name__}.method:Online",
    detectors=("panda-fts",),
    core=f"{__name__}.core:OnlineCore",
    backends={"rtl": f"{__name__}.core:RTL"},
    report=f"{__name__}.report:OnlineSection",
    graph_keys=("conditions", "online.cuts"),
    adjustable=("conditions", "online"),
    fixed_point="required",
)
