"""The config keys of the firmware."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from trackfpga.config.section import ONE_OR_MORE, Section


class Hls(Section):
    """Directives of the `hls` back end. None of them changes a bit of the output."""

    style: Literal["dataflow", "pipeline"] = "dataflow"
    """`dataflow` runs the layers as concurrent loops; `pipeline` unrolls the whole graph."""
    reuse_factor: int = Field(1, ge=1)
    """Cycles that share one multiplier."""
    parallel_rows: int = Field(4, ge=1)
    """Nodes or edges that a loop takes at once under `dataflow`: the parallelisation factor."""
    sum_partition: Literal["complete", "none"] | Annotated[int, Field(ge=2)] = "complete"
    """How the array of sums at the nodes is split: into registers, not at all, or into this many blocks."""


class Hardware(Section):
    """The size and speed of a core. Each segment gets its own."""

    part: Literal["xczu11eg-ffvc1760-2-e"] = "xczu11eg-ffvc1760-2-e"
    """The device."""
    clock_ns: float = Field(4.0, gt=0)
    """The clock period that the vendor's tools are asked for, ns."""
    backends: Annotated[tuple[Literal["hls", "rtl"], ...], ONE_OR_MORE] = ("hls", "rtl")
    """The sources that `convert` writes and verifies."""
    max_nodes: int | None = Field(None, ge=2, le=4096)
    """Most hits in a graph. Null takes the size rule."""
    max_edges: int | None = Field(None, ge=1, le=16384)
    """Most edges in a graph. Null takes the size rule."""
    size_rule: float = Field(0.95, gt=0, le=1)
    """Share of the training graphs that a null `max_nodes` or `max_edges` must hold."""
    lanes: int = Field(7, ge=1, le=64)
    """Edges that the `rtl` core takes each cycle."""
    node_lanes: int | None = Field(None, ge=1, le=64)
    """Nodes that it takes each cycle. Null takes the fewest that keep pace at `timed_graph`."""
    timed_graph: tuple[PositiveInt, PositiveInt] = (49, 98)
    """Nodes and edges of the graph whose cycles are reported, cut to the capacity if that is smaller."""
    simulator: Literal["cxxrtl", "verilator"] = "cxxrtl"
    """What runs the Verilog. CXXRTL comes with the package and needs only g++."""
    test_graphs: int = Field(200, ge=1)
    """Graphs of events in each core's test vectors. Empty, full and extreme graphs are added to them."""
    hls: Hls = Hls()
