"""The config keys of the firmware."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator, model_validator

from trackfpga.config.interface import Interface
from trackfpga.config.parts import BOARDS, Family, Part, part_named
from trackfpga.config.section import ONE_OR_MORE, Section
from trackfpga.core import limits

Converted = Literal["hls", "rtl", "opencl", "sycl", "onnx"]


class Hls(Section):
    """Directives of the `hls` back end. None of them changes a bit of the output."""

    solution: int | None = Field(None, ge=1, le=9)
    """A design solution of Table 9.1 in Heine (2022). It sets the other keys, and overrides `stream`."""
    style: Literal["dataflow", "pipeline", "stream"] = "dataflow"
    """`stream`, which the starter configs set, is the fast graph core, with the `lanes` and the words of
    `rtl`. The others pad each graph: `dataflow` runs the layers as concurrent loops, and `pipeline` unrolls
    it whole. Changing `parallel_rows` or `sum_partition` turns `stream` into `dataflow`."""
    reuse_factor: int = Field(1, ge=1)
    """Cycles that share one multiplier."""
    parallel_rows: PositiveInt | Literal["all"] = 4
    """Nodes or edges that a loop takes at once under `dataflow`: the parallelisation factor."""
    sum_partition: Literal["complete", "none"] | Annotated[int, Field(ge=2)] = "complete"
    """How the array of sums at the nodes is split: into registers, not at all, or into this many blocks."""
    clock_ns: float | None = Field(None, gt=0)
    """The clock period of this back end alone, ns. Null takes `hardware.clock_ns`."""
    oneapi: bool = False
    """For triplets: also write hls4ml's oneAPI project of the network."""

    @model_validator(mode="after")
    def _solution_stands_alone(self) -> Self:
        changed = self.model_dump(exclude={"solution", "oneapi"}, exclude_defaults=True)
        if self.style == "stream":  # so that a solution can be tried on any config
            del changed["style"]
        if self.solution and changed:
            raise ValueError(f"`solution` sets `{next(iter(changed))}` itself, so give only one of the two")
        return self

    @property
    def directives(self) -> "Hls":
        """These keys, or those that `solution` stands for. A key of the padded core alone asks for that."""
        if self.solution:
            return SOLUTIONS[self.solution]
        padded = self.model_dump(include={"parallel_rows", "sum_partition"}, exclude_defaults=True)
        return self.model_copy(update={"style": "dataflow"}) if padded and self.style == "stream" else self

    def rows_at_once(self, rows: int) -> int:
        """Return how far a loop over `rows` nodes or edges is unrolled."""
        if self.style == "pipeline" or self.parallel_rows == "all":
            return rows
        return min(rows, self.parallel_rows)


SOLUTIONS = {
    1: Hls(style="pipeline", reuse_factor=1, clock_ns=5),
    2: Hls(style="pipeline", reuse_factor=8, clock_ns=5),
    3: Hls(style="pipeline", reuse_factor=16, clock_ns=5),
    4: Hls(style="pipeline", reuse_factor=32, clock_ns=5),
    5: Hls(style="pipeline", reuse_factor=16, sum_partition="none", clock_ns=5),
    6: Hls(style="pipeline", reuse_factor=16, sum_partition=2, clock_ns=5),
    7: Hls(style="dataflow", reuse_factor=16, parallel_rows="all", sum_partition="none", clock_ns=5),
    8: Hls(style="dataflow", reuse_factor=16, parallel_rows=16, clock_ns=5),
    9: Hls(style="pipeline", reuse_factor=16, sum_partition=2, clock_ns=2),
}


class OpenCl(Section):
    """The matrix kernels of the `opencl` back end.

    The defaults suit a processor with AVX-512, in 76 KiB of local memory. Larger tiles are somewhat faster.
    """

    tile: tuple[PositiveInt, PositiveInt, PositiveInt] = (48, 256, 64)
    """Most rows, outputs and inputs that a work group holds in local memory."""
    block: tuple[PositiveInt, PositiveInt] = (6, 64)
    """Most rows and outputs whose sums a work item holds in registers. Outputs come in sixteens."""
    rows_at_once: int = Field(3072, ge=1, le=1 << 20)
    """Edges or nodes that pass through a block together. It bounds the memory of the hidden layers."""
    binary: Path | None = None
    """The kernels as an FPGA's compiler built them, in place of their source."""

    @model_validator(mode="after")
    def _blocks_fill_tiles(self) -> Self:
        if self.tile[0] % self.block[0] or self.tile[1] % self.block[1] or self.block[1] % 16:
            raise ValueError("a tile must be whole blocks, and a block's outputs a multiple of 16")
        if self.block[0] * self.block[1] > 4096 or max(self.tile) > 1024:
            raise ValueError("a block may hold 4096 sums, and a tile be 1024 long")
        return self


class Sycl(Section):
    """The kernels of the `sycl` back end."""

    pipelines: int = Field(2, ge=1, le=8)
    """Copies of the network kernel, each with its own funnel and fan-out."""
    lanes: int = Field(2, ge=1, le=16)
    """Pairs of combination managers that feed each of them. Hennessy and Rinnert have 8."""
    pipe_depth: int = Field(4096, ge=1, le=1 << 16)
    """Words that a pipe holds."""
    max_module_hits: int = Field(1024, ge=1, le=1 << 14)
    """Most hits of one module that a manager holds."""


class Kernel(Section):
    """The part of a transformer that goes on the chip."""

    layers: tuple[PositiveInt, PositiveInt] | None = None
    """Its first and last encoder layer, from 1. Null takes as many from the first as `budget` allows."""
    budget: float = Field(0.15, gt=0, le=1)
    """Share of the part's block RAM that the kernel may take, if `layers` is null and the size is known."""
    max_hits: int = Field(450, ge=1, le=limits.TRANSFORMER_HITS)
    """Most hits in an event."""
    tile: int = Field(4, ge=1, le=32)
    """Hits that are worked on together. Two share a multiplier, so an odd number is rounded up."""
    lanes: int | None = Field(None, ge=1, le=64)
    """Keys, or rows of weights, that those hits are multiplied by in each cycle. Null takes 16, and halves
    that until the kernel fits the part's DSPs and `budget`."""


class Vendor(Section):
    """What `synth` has the vendor's tools do. Each switch is written into the project's Tcl."""

    csim: bool = True
    """HLS: run the test vectors through the C++."""
    synth: bool = True
    """HLS: synthesise the C++ to Verilog, which gives the estimates."""
    cosim: bool = False
    """HLS: run the test vectors through that Verilog."""
    export: bool = False
    """HLS: pack that Verilog as an IP block."""
    implement: bool = True
    """Vivado: place and route after synthesis."""
    time_limit_minutes: float = Field(360, gt=0)
    """Longest time that the tool may spend on one core, minutes."""
    max_unrolled_products: int = Field(40_000, ge=1)
    """HLS: refuse a core with more multiplications written out. That of Heine (2022) has about 19,400."""

    @model_validator(mode="after")
    def _steps_have_their_input(self) -> Self:
        if not self.synth and (self.cosim or self.export or not self.csim):
            raise ValueError("with `synth` off, `csim` must be on, and `cosim` and `export` off")
        return self


class Totals(Section):
    """What the part holds. A null key takes what trackfpga knows of it, if anything."""

    family: Family | None = None
    """What Yosys maps to: AMD's 7 series, UltraScale, UltraScale+ and Versal, or Lattice's ECP5."""
    lut: PositiveInt | None = None
    """Its LUTs."""
    ff: PositiveInt | None = None
    """Its flip-flops."""
    dsp: NonNegativeInt | None = None
    """Its DSPs."""
    bram: NonNegativeFloat | None = None
    """Its block RAM, in tiles of 36 kbit."""


class Hardware(Section):
    """The size and speed of a core. Each segment gets its own."""

    part: str = "xczu11eg-ffvc1760-2-e"
    """Any part, as its maker's tool names it, or the board `zcu102` or `zcu104`."""
    must_fit: bool = True
    """Refuse to convert to `rtl` a design that the cost model puts clearly beyond the device."""
    clock_ns: float = Field(4.0, gt=0)
    """The clock period that the vendor's tools are asked for, ns."""
    backends: Annotated[tuple[Converted, ...], ONE_OR_MORE] = ("hls", "rtl")
    """The sources that `convert` writes and verifies."""
    max_nodes: int | None = Field(None, ge=2, le=limits.CORE_NODES)
    """Most hits in a graph. Null takes the size rule."""
    max_edges: int | None = Field(None, ge=1, le=limits.CORE_EDGES)
    """Most edges in a graph. Null takes the size rule."""
    size_rule: float = Field(0.95, gt=0, le=1)
    """Share of the training graphs that a null `max_nodes` or `max_edges` must hold."""
    lanes: int = Field(7, ge=1, le=64)
    """Edges or triplets that the `rtl` core, or a streaming `hls` core, takes each cycle."""
    network_alone: bool | None = None
    """Leave the VELO's search `nearest` out of the `rtl` core. Null does so where the part has too little
    block RAM for it."""
    node_lanes: int | None = Field(None, ge=1, le=64)
    """Nodes that it takes each cycle. Null takes the fewest that keep pace at `timed_graph`."""
    dsp: bool = False
    """Let `rtl` use a DSP for each weight of three or more signed digits, in place of adders."""
    deep_pipeline: bool | None = None
    """Give `rtl` one adder a cycle, not two, and keep its graphs in block RAM. Null does so on an ECP5."""
    timed_graph: tuple[PositiveInt, PositiveInt] = (49, 98)
    """Nodes and edges of the graph whose cycles are reported, cut to the capacity if that is smaller.
    The default is PANDA's; for another detector, training replaces it with the median training graph."""
    simulator: Literal["cxxrtl", "verilator"] = "cxxrtl"
    """What runs the Verilog. CXXRTL comes with the package and needs only g++."""
    test_graphs: int = Field(200, ge=1)
    """Events in each core's test vectors. Empty, full and extreme ones are added to them."""
    interface: Interface = Interface()
    hls: Hls = Hls()
    opencl: OpenCl = OpenCl()
    sycl: Sycl = Sycl()
    kernel: Kernel = Kernel()
    vendor: Vendor = Vendor()
    totals: Totals = Totals()

    @field_validator("part")
    @classmethod
    def _names_a_part(cls, name: str) -> str:
        """The name goes into Tcl and YAML as it is."""
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{2,63}", name):
            raise ValueError("a part's name has only letters, digits, `-` and `_`, as in xc7z020clg400-1")
        return BOARDS.get(name.lower(), name)

    @property
    def device(self) -> Part:
        """What the part holds, as far as its name and `totals` tell."""
        return part_named(self.part)._replace(**self.totals.model_dump(exclude_none=True))

    @property
    def is_deep(self) -> bool:
        """`deep_pipeline`, or what the part needs."""
        return self.device.family == "ecp5" if self.deep_pipeline is None else self.deep_pipeline
