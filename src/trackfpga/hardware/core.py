"""A core: the firmware of one segment's network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from trackfpga.config import Design, Hardware, Interface
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.lazy import resolved
from trackfpga.nn.model import Model

if TYPE_CHECKING:
    from trackfpga.hardware.rtl.bench import Bench, Streamed
    from trackfpga.hardware.rtl.streams import FieldMap
    from trackfpga.hardware.vendor.flows import Flow


@dataclass(frozen=True)
class Core:
    """The firmware of one `segment` of a `model`: its sources, test vectors, timing and estimate.

    Subclass it, and name the subclass in a `MethodSpec`. Only the back ends that the method lists are called.

    Example:
        >>> trackfpga.Core(model, segment=1).name
        'segment1'
    """

    model: Model
    segment: int = 0

    measured_backend: ClassVar[str] = "rtl"
    """What `synth` reads by default. Yosys cannot read `hls`, so there the estimate stands in."""

    @property
    def name(self) -> str:
        """Its top module in Verilog is `<name>_core`."""
        return f"segment{self.segment}"

    @property
    def hardware(self) -> Hardware:
        return self.model.design.hardware

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        """Write the Verilog of a model's cores, with `hits` and corner cases as test vectors."""
        raise NotImplementedError

    @classmethod
    def write_hls(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        """Likewise their C++."""
        raise NotImplementedError

    @property
    def field_map(self) -> "FieldMap":
        """The words of its Verilog's streams."""
        raise NotImplementedError

    @classmethod
    def stream_vectors(cls, bench: "Bench", vectors: Path) -> "Streamed":
        """Send the test vectors in a folder through the Verilog. There is no model to ask at that point."""
        raise NotImplementedError

    def timing(self, bench: "Bench", vectors: Path) -> dict[str, Any]:
        """Return `latency_cycles` and `interval_cycles`, from simulating the Verilog.

        A key `timed_...` may say what was streamed. `vectors` is the folder of the core's test vectors.
        """
        raise NotImplementedError

    def simulated(self, project: Path) -> dict[str, Any] | None:
        """Return what `timing` would, if the core has a bench of its own."""
        return None

    def mapped(self, project: Path, family: str) -> dict[str, Any] | None:
        """Return its area and delay, if it has its own way through Yosys."""
        return None

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        """Return its entry in `synth.json` by the cost model, as `estimated` lays it out."""
        raise NotImplementedError

    @classmethod
    def top_level(cls, cores: Sequence[dict[str, Any]], project: Path) -> dict[str, Any]:
        """Return the keys of `synth.json` that a module around all the cores sets, if there is one."""
        return {}

    @classmethod
    def vendor_flow(cls, tool: str, hardware: Hardware) -> "Flow | None":
        """Return its own way through a vendor's tool, if the usual one does not do."""
        return None

    def unmet_hls_keys(self) -> dict[str, str]:
        """Return the keys of `hardware.interface` that its C++ does not honour, with cause and remedy."""
        unmet = "is ignored by this `hls` core, whose ports are fixed. Leave it unset."
        return {key: unmet for key in Interface.model_fields if key != "prefix"}

    def require_hls_size(self) -> None:
        """Refuse a core on which an HLS tool would take hours to give up."""


def core_kind(design: Design) -> type[Core]:
    return resolved(design.spec.core)


def cores_of(model: Model) -> dict[int, Core]:
    """Return the core of each segment."""
    return {number: core_kind(model.design)(model, number) for number in model.segments}


def measured_backend(design: Design) -> str:
    return core_kind(design).measured_backend


def require_circuit_size(weights: int) -> None:
    if weights > limits.LANE_WEIGHTS:
        raise InputError(
            f"The network has {weights:,} weights, "
            f"and hls and rtl write out at most {limits.LANE_WEIGHTS:,}. "
            "Use a smaller network, or another back end."
        )
