"""PANDA's trigger: from raw hits to tracklets on the chip."""

from trackfpga.config.methods import RTL, MethodSpec

TRIGGER = MethodSpec(
    name="trigger",
    method=f"{__name__}.method:Trigger",
    detectors=("panda-fts",),
    core=f"{__name__}.core:TriggerCore",
    backends={"rtl": RTL},
    report=f"{__name__}.report:TriggerSection",
    graph_keys=("conditions", "trigger.frames"),
    network_keys=("trigger.network", "trigger.frames"),
    quantization_keys=(
        *(f"trigger.{key}" for key in ("frames", "network", "activation_bits", "weight_fraction")),
        "quantization.aware",
    ),
    adjustable=("conditions", "trigger.threshold"),
    fixed_point="required",
)
