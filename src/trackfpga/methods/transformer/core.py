"""The encoder kernel as a core: C++ for Vitis HLS, and a block design for a Zynq board."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from trackfpga.config import Hardware
from trackfpga.config.parts import BOARDS
from trackfpga.core.errors import CheckError, InputError
from trackfpga.hardware import hls
from trackfpga.hardware.backends import HLS
from trackfpga.hardware.core import Core
from trackfpga.hardware.figures import FIGURES, joined
from trackfpga.hardware.vendor.figures import IMPLEMENTED, implemented, read_vivado_core
from trackfpga.hardware.vendor.flows import Flow
from trackfpga.methods.transformer.hls import project
from trackfpga.methods.transformer.hls.layout import layout_of
from trackfpga.nn.model import Model

KERNEL_HLS = replace(HLS, check=partial(hls.check, optimize=project.OPTIMIZE))


class EncoderCore(Core):
    name = project.ENCODER
    measured_backend = "hls"

    @classmethod
    def write_hls(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        project.write(model, folder, hits)

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        """The logic around its multipliers and memories cannot be counted without the vendor's tool."""
        layout = layout_of(self.model.segments[0].network.shape, self.hardware)
        cycles = layout.cycles(layout.max_hits)
        counted = dict.fromkeys(("latency_cycles", "interval_cycles"), sum(cycles.values()))
        counted |= {"dsp": layout.dsps, "bram": layout.memory["bram"]}
        return dict.fromkeys(FIGURES) | {
            "part": self.hardware.part,
            "top": self.name,
            "sources": [],
            **counted,
            "kernel": {
                "chip_layers": [layout.layers.start + 1, layout.layers.stop],
                "lanes": layout.lanes,
                "memory": layout.memory,
                "memory_of_one_layer": replace(layout, layers=range(1)).memory,
                "cycles": cycles,
                "load_cycles": layout.load_cycles,
                "multipliers": sum(own.number for own in layout.products.values()),
                "dsp_share": self.hardware.device.share("dsp", layout.dsps),
            },
            "evidence": dict.fromkeys(counted, "model"),
        }

    @classmethod
    def vendor_flow(cls, tool: str, hardware: Hardware) -> Flow | None:
        if tool == "vivado-hls":
            raise InputError(
                "The encoder kernel uses directives that Vivado HLS lacks. Use --tool vitis-hls."
            )
        if tool != "vivado":
            return None
        if hardware.part not in BOARDS.values():
            raise InputError(
                "The block design is for the ZCU102 or the ZCU104. Set `hardware.part` to zcu102 or zcu104."
            )
        script = project.board_script(hardware)
        return Flow("hls", lambda _: script, "{core}", ("*",), _read_board, _of_board, needs_ip=True)


def _read_board(core: Core, outputs: Path) -> dict[str, Any]:
    figures = read_vivado_core(core, outputs)
    for name in (f"{core.name}.bit", f"{core.name}.hwh") if core.hardware.vendor.implement else ():
        if not (outputs / name).exists():
            raise CheckError(f"the tool ended without an error, but left no {name}.")
    return figures


def _of_board(model: Model, project: Path, found: Mapping[str, dict[str, Any]], _: str) -> dict[str, Any]:
    """The figures are those of the whole block design, with its AXI interconnect."""
    named: dict[str, Any] = {"part": model.design.hardware.part, "top": "system_wrapper", "sources": []}
    cores = [dict.fromkeys(FIGURES) | named | own | {"evidence": IMPLEMENTED} for own in found.values()]
    return implemented(model, found, joined(cores))
