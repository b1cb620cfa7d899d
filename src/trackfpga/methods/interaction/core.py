"""The core that scores one segment's edges, in HLS and in Verilog."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Capacity, Graphs
from trackfpga.core.graphs.sizing import truncate
from trackfpga.core.tools import parallel_map
from trackfpga.hardware import hls
from trackfpga.hardware.core import Core, require_circuit_size
from trackfpga.hardware.cost_model import estimated
from trackfpga.hardware.cycles import STREAMED_ITEMS, initiation_interval, timeline
from trackfpga.hardware.figures import joined
from trackfpga.hardware.rtl.bench import Bench, Streamed
from trackfpga.hardware.rtl.project import TOP, TOP_SOURCE, module_in, read_field_map, vectors_folder
from trackfpga.hardware.rtl.simulation import build
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.hls import project as hls_project
from trackfpga.methods.interaction.rtl import project as rtl_project
from trackfpga.methods.interaction.rtl.cost_model import memory_and_control_luts
from trackfpga.methods.interaction.rtl.layout import Layout
from trackfpga.methods.interaction.rtl.words import read_tables, stream_graphs, with_overflows
from trackfpga.methods.interaction.vectors import (
    corner_graphs,
    encoded,
    random_graphs,
    run_graphs,
    vector_tables,
    write_vectors,
)
from trackfpga.nn.model import Model, builder_of


class GraphCore(Core):
    @cached_property
    def fixed(self) -> FixedProgram:
        """Its fixed-point model, if a core can hold that."""
        if self.capacity.nodes > limits.CORE_NODES or self.capacity.edges > limits.CORE_EDGES:
            raise InputError(
                f"The graphs need {self.capacity.nodes:,} nodes and {self.capacity.edges:,} edges, "
                f"and a core holds at most {limits.CORE_NODES:,} and {limits.CORE_EDGES:,}. "
                "Cut them in sectors, or use the back end opencl."
            )
        fixed = self.model.segments[self.segment].fixed(FixedProgram)
        require_circuit_size(sum(map(fixed.products, fixed.program.operations)))
        return fixed

    @property
    def threshold(self) -> float:
        return self.model.threshold(self.segment)

    @property
    def capacity(self) -> Capacity:
        return self.model.capacity

    @property
    def timed_graph(self) -> Capacity:
        return Capacity(*map(min, self.hardware.timed_graph, self.capacity))

    @property
    def features(self) -> tuple[Sequence[str], Sequence[str]]:
        """The names of a node's and of an edge's."""
        nodes, edges = ([f"feature{place}" for place in range(count)] for count in self.fixed.scaling.sizes)
        return builder_of(self.model.design).feature_names(self.model.design) or (nodes, edges)

    @property
    def field_map(self) -> FieldMap:
        return Layout(self).field_map

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        rtl_project.write(cores := graph_cores(model), folder)
        for core in cores:
            write_vectors(core.fixed, core.vectors(hits), vectors_folder(folder, core.name))

    @classmethod
    def write_hls(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        hls_project.write(cores := graph_cores(model), folder)
        for core in cores:
            write_vectors(core.fixed, core.vectors(hits), hls.vectors_folder(folder, core.name))

    def vectors(self, hits: pd.DataFrame | None) -> Graphs:
        """Return the graphs of `hits`, or else random ones, and then the corner cases."""
        most = self.hardware.test_graphs
        if hits is None:
            usual = random_graphs(self.fixed, [self.timed_graph] * most)
        else:
            graphs = self.model.graphs(hits)[self.segment].head(most)
            usual = encoded(self.fixed, truncate(graphs, self.capacity).graphs)
        return Graphs.concatenate([usual, corner_graphs(self.fixed, self.capacity)])

    @classmethod
    def stream_vectors(cls, bench: Bench, vectors: Path) -> Streamed:
        return stream_graphs(bench, *with_overflows(bench.field_map, *read_tables(vectors, bench.field_map)))

    def timing(self, bench: Bench, vectors: Path) -> dict[str, Any]:
        timed = self._cycles(bench, self.timed_graph)
        headline = {key: timed[key] for key in ("latency_cycles", "interval_cycles")}
        return headline | {"timed_graph": timed, "at_capacity": self._cycles(bench, self.capacity)}

    def _cycles(self, bench: Bench, size: Capacity) -> dict[str, Any]:
        """Stream different graphs of one size back to back, with no stalls.

        The latency is the first graph's, from its first word in to its last word out: later ones may queue.
        """
        graphs = random_graphs(self.fixed, [size] * STREAMED_ITEMS)
        cycles = stream_graphs(bench, *vector_tables(self.fixed, graphs).values(), stall_percent=0).cycles
        return size._asdict() | {
            "latency_cycles": int(cycles.scores_last[0] - cycles.nodes_first[0]),
            "interval_cycles": initiation_interval(cycles.scores_last),
            "timeline": timeline(cycles),
        }

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        c = Layout(self)
        blocks = {
            f"{own.name}_lane": c.lanes_of(own) * c.lane_modules[own.name].luts
            for own in c.phases
            if own.operations
        }
        blocks["memory_and_control"] = memory_and_control_luts(c)
        return estimated(self, c.latency, c.interval, blocks) | {"timed_graph": c.timed_graph._asdict()}

    @classmethod
    def top_level(cls, cores: Sequence[dict[str, Any]], project: Path) -> dict[str, Any]:
        return {
            "top": module_in(project / TOP_SOURCE, TOP),
            "sources": [*joined(cores)["sources"], f"{project.name}/{TOP_SOURCE}"],
            "timed_graph": {key: cores[0]["timed_graph"][key] for key in ("nodes", "edges")},
        }

    def unmet_hls_keys(self) -> dict[str, str]:
        return hls_project.style_of(self).unmet_keys(self)

    def require_hls_size(self) -> None:
        hls_project.style_of(self).require_size(self)


def graph_cores(model: Model) -> list[GraphCore]:
    return [GraphCore(model, number) for number in model.segments]


def simulated_logits(model: Model, graphs: Mapping[int, Graphs], backend: str) -> dict[int, np.ndarray]:
    """Return the integer logits that `hls` or `rtl` gives `graphs`, which must fit the capacity."""
    write = rtl_project.write if backend == "rtl" else hls_project.write
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        write(cores := graph_cores(model), Path(folder))

        def logits(core: GraphCore) -> np.ndarray:
            own = graphs[core.segment]
            if not len(own.edges):
                return np.empty(0, np.int64)
            own = encoded(core.fixed, own)
            if backend == "rtl":
                bench = build(Path(folder), read_field_map(Path(folder), core.name), core.hardware.simulator)
                return stream_graphs(bench, *vector_tables(core.fixed, own).values()).logits
            program = hls.build(Path(folder), core.name, core.hardware.simulator)
            return run_graphs(program, core.fixed, own, f"{backend}, {core.name}").logits

        return dict(zip(model.segments, parallel_map(logits, cores, f"running {backend}"), strict=True))
