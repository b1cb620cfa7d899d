"""The host's side: it sends graphs, queues the kernels, and fetches the logits."""

import warnings
from collections import deque
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from trackfpga.config import OpenCl
from trackfpga.core.errors import CheckError, InputError, MissingToolError, needs_extra
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.methods.interaction.opencl.plan import FLOAT_BYTES, VECTOR, Tiling, rounded_up
from trackfpga.methods.interaction.wiring import SUMS, How, Step, Wiring

with needs_extra("opencl"):
    import pyopencl as cl

ROWS_A_GROUP = 64
EDGES_A_TRANSFER = 1 << 14
"""Small graphs travel together; a larger one goes alone."""


class Matrix(NamedTuple):
    buffer: Any
    stride: int
    width: int


class Layer(NamedTuple):
    tiling: Tiling
    inputs: int
    outputs: int
    """Both with their padding."""
    weights: Any
    biases: Any


@cache
def context() -> Any:
    """The variable PYOPENCL_CTX chooses among several devices."""
    try:
        return cl.create_some_context(interactive=False)
    except (cl.Error, RuntimeError) as error:
        raise MissingToolError(
            "Found no OpenCL platform. Install your device's driver, "
            "or for the CPU `apt install pocl-opencl-icd`."
        ) from error


class Device:
    """A network on the device. `layers` maps `<block>.<depth>` to a matrix whose last column is the bias."""

    def __init__(self, source: str, wiring: Wiring, layers: dict[str, np.ndarray], settings: OpenCl) -> None:
        self.context = context()
        self.wiring = wiring
        self.uploads, self.work, self.downloads = (cl.CommandQueue(self.context) for _ in range(3))
        self.layers = {}
        for name, matrix in layers.items():
            tiling = Tiling.of(matrix, settings)
            weights, biases = tiling.padded(matrix)
            if tiling.local_bytes > (room := self.context.devices[0].local_mem_size):
                raise InputError(
                    f"The tiles take {tiling.local_bytes:,} bytes of local memory, "
                    f"and the device has {room:,}. "
                    "Lower `hardware.opencl.tile` and `block`, such as to [32, 64, 32] and [2, 16]."
                )
            self.layers[name] = Layer(
                tiling, len(weights), len(biases), self._constant(weights), self._constant(biases)
            )
        self.kernels = {
            kernel.function_name: kernel for kernel in self._built(source, settings).all_kernels()
        }
        self.tile_rows = settings.tile[0]
        self.slab = rounded_up(settings.rows_at_once, settings.tile[0])
        widest = max(max(layer.inputs, layer.outputs) for layer in self.layers.values())
        self.scratch = [self._constant(np.zeros(self.slab * widest, np.float32)) for _ in range(2)]

    def logits(self, graphs: Graphs) -> np.ndarray:
        """Score graphs of scaled features. While the device works on one piece, the next is on its way."""
        result = np.empty(len(graphs.edges), np.float32)
        travelling = deque[tuple[Any, ...]]()
        joined = np.flatnonzero(graphs.edge_counts)
        firsts = joined[np.unique(graphs.edge_offsets[joined] // EDGES_A_TRANSFER, return_index=True)[1]]
        try:
            for first, end in pairwise([*firsts, len(graphs)]):
                own = result[graphs.edge_offsets[first] : graphs.edge_offsets[end]]
                travelling.append(self._start(graphs.take(np.arange(first, end)), own))
                if len(travelling) == 2:
                    travelling.popleft()[0].wait()
            self.downloads.finish()
        except cl.Error as error:
            raise CheckError(f"The OpenCL device failed ({error}). Try smaller graphs or tiles.") from error
        return result

    def _start(self, graphs: Graphs, result: np.ndarray) -> tuple[Any, ...]:
        """Return the event of the last transfer, and all that must live until then."""
        counts = {"nodes": len(graphs.nodes), "edges": len(graphs.edges)}
        sent = []

        def send(array: np.ndarray, dtype: type) -> Any:
            array = np.ascontiguousarray(array, dtype)
            buffer = cl.Buffer(self.context, cl.mem_flags.READ_ONLY, array.nbytes)
            sent.append(cl.enqueue_copy(self.uploads, buffer, array, is_blocking=False))
            return buffer

        tensors = {
            name: Matrix(send(rows, np.float32), *[rows.shape[1]] * 2)
            for name, rows in (("nodes", graphs.nodes), ("edges", graphs.edges))
        }
        senders, receivers = graphs.edge_index
        indices: dict[How, tuple[Any, ...]] = {"sender": (send(senders, np.int32), np.int32(1))}
        indices |= {
            "receiver": (send(receivers, np.int32), np.int32(1)),
            "own": (indices["sender"][0], np.int32(0)),
        }
        ways: tuple[tuple[How, np.ndarray], ...] = (("incoming", receivers), ("outgoing", senders))
        for how, ends in ways[: 1 + self.wiring.both_ways]:
            starts = offsets_of(np.bincount(ends, minlength=counts["nodes"]))
            indices[how] = send(np.argsort(ends, kind="stable"), np.int32), send(starts, np.int32)
        self.uploads.flush()
        cl.enqueue_barrier(self.work, wait_for=sent)
        for name, step in self.wiring.steps.items():
            tensors[name] = self._block(step, counts[step.rows], tensors, indices)
        packed = Matrix(cl.Buffer(self.context, cl.mem_flags.WRITE_ONLY, result.nbytes), 1, 1)
        done = self._read(tensors[name], "own", indices, 0, len(result), packed, 0)
        self.work.flush()
        fetched = cl.enqueue_copy(self.downloads, result, packed.buffer, is_blocking=False, wait_for=[done])
        return fetched, sent, tensors, indices, packed

    def _block(
        self, step: Step, rows: int, tensors: dict[str, Matrix], indices: dict[How, tuple[Any, ...]]
    ) -> Matrix:
        layers = [self.layers[f"{step.name}.{depth}"] for depth in range(len(self.wiring.units[step.name]))]
        size = rounded_up(rows, self.tile_rows) * layers[-1].outputs * FLOAT_BYTES
        result = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)
        for first in range(0, rows, self.slab):
            count = min(self.slab, rows - first)
            column = 0
            width = self.wiring.inputs(step.name)
            values = Matrix(self.scratch[0], rounded_up(width, VECTOR), width)
            cl.enqueue_fill_buffer(
                self.work, values.buffer, np.zeros(1, np.float32), 0, count * values.stride * FLOAT_BYTES
            )
            for tensor, how in step.reads:
                self._read(tensors[tensor], how, indices, first, count, values, column)
                column += tensors[tensor].width
            for depth, layer in enumerate(layers):
                last = depth + 1 == len(layers)
                earlier = tensors[step.adds_to].buffer if last and step.adds_to else None
                target = result if last else self.scratch[(depth + 1) % 2]
                self.dense(
                    layer,
                    values,
                    count,
                    self.wiring.has_relu(step.name, depth),
                    earlier,
                    target,
                    first * last,
                )
                values = Matrix(target, layer.outputs, self.wiring.units[step.name][depth])
        return values

    def _read(
        self,
        source: Matrix,
        how: How,
        indices: dict[How, tuple[Any, ...]],
        first: int,
        count: int,
        result: Matrix,
        column: int,
    ) -> Any:
        arguments = *source, *indices[how], first, count, result.buffer, result.stride, column
        kernel = "sum_rows" if how in SUMS else "take_rows"
        return self.launch(kernel, (rounded_up(count, ROWS_A_GROUP),), (ROWS_A_GROUP,), *arguments)

    def dense(
        self, layer: Layer, rows: Matrix, count: int, relu: bool, earlier: Any, result: Any, first: int
    ) -> None:
        tiling = layer.tiling
        size = rounded_up(count, tiling.rows) // tiling.block_rows, layer.outputs // tiling.block_outputs
        arguments = rows.buffer, rows.stride, layer.inputs, layer.weights, layer.biases, layer.outputs, relu
        self.launch(
            tiling.kernel, size, tiling.items, *arguments, earlier, earlier is not None, result, first
        )

    def launch(self, kernel: str, size: tuple[int, ...], group: tuple[int, ...], *arguments: Any) -> Any:
        self.kernels[kernel].set_args(*(np.int32(one) if isinstance(one, int) else one for one in arguments))
        return cl.enqueue_nd_range_kernel(self.work, self.kernels[kernel], size, group)

    def _constant(self, array: np.ndarray) -> Any:
        return cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def _built(self, source: str, settings: OpenCl) -> Any:
        devices = self.context.devices[:1]
        if settings.binary and not settings.binary.is_file():
            raise InputError(f"{settings.binary} does not exist. Correct `hardware.opencl.binary`.")
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                arguments = (devices, [settings.binary.read_bytes()]) if settings.binary else (source,)
                return cl.Program(self.context, *arguments).build()
        except cl.Error as error:
            cause = next(
                (line for line in str(error).splitlines() if "error" in line), str(error).partition("\n")[0]
            )
            raise CheckError(
                f"{settings.binary or 'kernels.cl'} does not build for {devices[0].name}: {cause.strip()}"
            ) from error
