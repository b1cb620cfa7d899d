"""TrackNN in Verilog: lanes side by side, each of which takes a triplet every cycle."""

import shutil
from pathlib import Path

from trackfpga.core.templating import render
from trackfpga.hardware.core import require_circuit_size
from trackfpga.hardware.rtl.lane import mlp_module
from trackfpga.hardware.rtl.project import TRIPLETS, write_files
from trackfpga.hardware.vectors import VECTORS_HEADER
from trackfpga.methods.interaction.rtl.layout import address_bits, stream_ports
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.graphs import FEATURE_BITS, FEATURES
from trackfpga.nn.model import Model

HERE = Path(__file__).parent


class Layout:
    """A feature and a logit each take a byte of a word."""

    name, features, feature_bits = TRIPLETS, FEATURES, FEATURE_BITS

    def __init__(self, model: Model) -> None:
        self.fixed, self.lanes = model.fixed(FixedTrackNN), model.design.hardware.lanes
        require_circuit_size(self.fixed.products)
        self.lane = mlp_module(self.fixed, f"{TRIPLETS}_network_lane")
        self.logit_cut = self.fixed.logit_cut(model.threshold(0))
        self.to_logit = self.lane.cycles + 1
        self.depth_bits = address_bits(self.to_logit + 2)
        self.ports = stream_ports(
            {
                "s_triplets": {"tdata": 8 * len(FEATURES) * self.lanes, "tkeep": len(FEATURES) * self.lanes},
                "m_scores": {"tdata": 8 * self.lanes, "tkeep": self.lanes, "tuser": self.lanes},
            }
        )


def write(model: Model, folder: Path) -> None:
    layout = Layout(model)
    templates = {
        f"src/{TRIPLETS}_core.v": "core.v.j2",
        f"bench/{TRIPLETS}/device.h": "device.h.j2",
        "README.md": "README.md.j2",
    }
    files = {name: render(HERE / "templates" / template, c=layout) for name, template in templates.items()}
    write_files(
        folder, files | {f"src/{TRIPLETS}_lanes.v": layout.lane.verilog}, [TRIPLETS], model.design.hardware
    )
    shutil.copyfile(HERE / "bench.cpp", folder / "bench/bench.cpp")
    shutil.copyfile(VECTORS_HEADER, folder / "bench" / VECTORS_HEADER.name)
