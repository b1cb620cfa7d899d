"""What every back end is generated from."""

from dataclasses import dataclass

from trackfpga.config import Design, Hardware
from trackfpga.errors import InputError
from trackfpga.graphs import Capacity
from trackfpga.model import Model
from trackfpga.quantize import FixedModel

TRIGGER = "trigger"
"""The name of the one core of a model that finds tracklets on the chip."""


@dataclass(frozen=True)
class Named:
    """All that a synthesis tool needs to know of a core."""

    name: str
    hardware: Hardware


@dataclass(frozen=True)
class Core(Named):
    """The firmware that scores one segment's edges."""

    fixed: FixedModel
    threshold: float
    features: tuple[str, ...]
    capacity: Capacity

    @property
    def timed_graph(self) -> Capacity:
        return Capacity(*map(min, self.hardware.timed_graph, self.capacity))


def require_firmware(design: Design, backend: str = "rtl") -> None:
    """Refuse a back end that cannot build the design."""
    if design.finds == "tracks":
        raise InputError(
            f"{design.name} finds whole tracks on the host, and has no firmware. "
            "Use the back end `torch`, or a model such as panda-thesis or panda-trigger."
        )
    if design.finds == "chip-tracklets" and backend != "rtl":
        raise InputError(
            f"{design.name} is built in Verilog alone, not for `{backend}`. Use the back end rtl."
        )


def named_cores(model: Model) -> list[Named]:
    return [Named(TRIGGER, model.design.hardware)] if model.on_chip else list(cores_of(model).values())


def cores_of(model: Model) -> dict[int, Core]:
    require_firmware(model.design)
    return {
        number: Core(
            name=f"segment{number}",
            fixed=segment.fixed,
            threshold=model.threshold(number),
            features=model.design.graphs.features,
            capacity=model.capacity,
            hardware=model.design.hardware,
        )
        for number, segment in model.segments.items()
    }
