"""What every back end is generated from."""

from dataclasses import dataclass

from trackfpga.config import Hardware
from trackfpga.graphs import Capacity
from trackfpga.model import Model
from trackfpga.quantize import FixedModel


@dataclass(frozen=True)
class Core:
    """The firmware of one segment."""

    name: str
    fixed: FixedModel
    threshold: float
    features: tuple[str, ...]
    capacity: Capacity
    hardware: Hardware

    @property
    def timed_graph(self) -> Capacity:
        return Capacity(*map(min, self.hardware.timed_graph, self.capacity))


def cores_of(model: Model) -> dict[int, Core]:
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
