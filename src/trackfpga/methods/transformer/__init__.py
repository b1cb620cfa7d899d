"""EncReg and EncCla: a transformer sees all hits of an event, and says where each one's track points."""

from trackfpga.config import Config, Transformer
from trackfpga.config.methods import MethodSpec


def _require_bytes(config: Config) -> None:
    if (config.quantization.bits or 8) > 8:
        raise ValueError("a transformer's kernel holds bytes, so quantization.bits must be 8 or fewer")


TRANSFORMER = MethodSpec(
    name="transformer",
    method=f"{__name__}.method:Transformer",
    detectors=("redvid", "trackml"),
    core=f"{__name__}.core:EncoderCore",
    backends={"hls": f"{__name__}.core:KERNEL_HLS", "onnx": f"{__name__}.onnx:ONNX"},
    report=f"{__name__}.report:TransformerSection",
    graph_keys=("transformer.features", "transformer.waves", "transformer.parameters"),
    network_keys=tuple(f"transformer.{key}" for key in Transformer.model_fields if key != "clustering"),
    quantization_keys=("quantization.bits",),
    hardware_keys=("hardware.kernel",),
    adjustable=("transformer.clustering",),
    check=_require_bytes,
)
