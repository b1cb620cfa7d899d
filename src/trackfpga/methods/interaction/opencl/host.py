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
from trackfpga.methods.interaction.program import AGGREGATIONS, ENDS, End, Operand, Operation, Part, Program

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


class Piece(NamedTuple):
    """The graphs of one transfer, on the device."""

    counts: dict[str, int]
    tensors: dict[str, Matrix]
    indices: dict[End | None, Any]
    """The arguments with which `take_rows` gathers at an end, or does not."""
    neighbours: dict[End, Any]
    """Those that give `sum_rows` each node's edges."""
    kept: list[Any]
    """Buffers that must live until the work is done."""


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
    """A network on the device. `layers` maps each `dense` to a matrix whose last column is the bias."""

    def __init__(
        self, source: str, program: Program, layers: dict[str, np.ndarray], settings: OpenCl
    ) -> None:
        self.context = context()
        self.program = program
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
            if rows.size
        }
        ends = dict(zip(ENDS, graphs.edge_index, strict=True))
        indices: dict[End | None, Any] = {
            end: (send(own, np.int32), np.int32(1)) for end, own in ends.items()
        }
        indices[None] = indices["sender"][0], np.int32(0)
        neighbours = {}
        for end in {own.end for own in self.program.of_kind(*AGGREGATIONS)}:
            starts = offsets_of(np.bincount(ends[end], minlength=counts["nodes"]))
            neighbours[end] = send(np.argsort(ends[end], kind="stable"), np.int32), send(starts, np.int32)
        self.uploads.flush()
        cl.enqueue_barrier(self.work, wait_for=sent)
        piece = Piece(counts, tensors, indices, neighbours, [])
        for chain in self.program.chains:
            if chain[0].kind == "dense":
                self._mlp(chain, piece)
            elif chain[0].name not in tensors:
                tensors[chain[0].name] = self._operate(chain[0], piece)
        packed = self._matrix(len(result), 1, piece)
        done = self._read((Part(self.program.logit, 0, 1),), piece, 0, len(result), packed)
        self.work.flush()
        fetched = cl.enqueue_copy(self.downloads, result, packed.buffer, is_blocking=False, wait_for=[done])
        return fetched, sent, piece

    def _matrix(self, rows: int, width: int, piece: Piece) -> Matrix:
        piece.kept.append(cl.Buffer(self.context, cl.mem_flags.READ_WRITE, rows * width * FLOAT_BYTES))
        return Matrix(piece.kept[-1], width, width)

    def _mlp(self, chain: list[Operation], piece: Piece) -> None:
        rows = piece.counts[chain[0].rows]
        outputs = self.layers[chain[-1].name].outputs
        result = self._matrix(rounded_up(rows, self.tile_rows), outputs, piece).buffer
        name, residual = self._residual(chain[-1], outputs, piece)
        for first in range(0, rows, self.slab):
            count = min(self.slab, rows - first)
            values = Matrix(self.scratch[0], rounded_up(chain[0].inputs, VECTOR), chain[0].inputs)
            cl.enqueue_fill_buffer(
                self.work, values.buffer, np.zeros(1, np.float32), 0, count * values.stride * FLOAT_BYTES
            )
            self._read(chain[0].operands[0], piece, first, count, values)
            for depth, own in enumerate(chain):
                last = own is chain[-1]
                layer = self.layers[own.name]
                target = result if last else self.scratch[(depth + 1) % 2]
                self.dense(layer, values, count, own.relu, residual if last else None, target, first * last)
                values = Matrix(target, layer.outputs, own.width)
        piece.tensors[name] = values

    def _residual(self, layer: Operation, stride: int, piece: Piece) -> tuple[str, Any]:
        """A layer's kernel can add an earlier tensor. Return the name of its result, and that buffer."""
        reader, *others = self.program.readers(layer.name) or [layer]
        names = {self.program.whole(operand) for operand in reader.operands}
        if reader.kind == "add" and not others and len(names) == 2 and layer.name in names:
            earlier = piece.tensors.get(str((names - {layer.name}).pop()))
            if earlier and earlier.stride == stride and earlier.buffer.size >= piece.kept[-1].size:
                return reader.name, earlier.buffer
        return layer.name, None

    def _operate(self, own: Operation, piece: Piece) -> Matrix:
        def joined(operand: Operand) -> Matrix:
            if whole := self.program.whole(operand):
                return piece.tensors[whole]
            given = piece.counts["edges" if own.kind in AGGREGATIONS else own.rows]
            self._read(operand, piece, 0, given, matrix := self._matrix(given, own.width, piece))
            return matrix

        rows = piece.counts[own.rows]
        operands = list(map(joined, own.operands))
        result = self._matrix(rows, own.width, piece)
        if own.kind in AGGREGATIONS:
            arguments = *operands[0], *piece.neighbours[own.end], 0, rows, result.buffer, result.stride, 0
        else:
            arguments = *operands[0][:2], *operands[-1], rows, np.float32(own.epsilon), result.buffer
        self._on_rows(f"{own.kind}_rows", rows, *arguments)
        return result

    def _read(self, operand: Operand, piece: Piece, first: int, count: int, result: Matrix) -> Any:
        """Lay some rows of an operand's parts side by side. Return the event of the last."""
        column = 0
        for tensor, skipped, stop, end in operand:
            source = piece.tensors[tensor]._replace(width=stop - skipped)
            arguments = *source, *piece.indices[end], first, count, result.buffer, result.stride, column
            done = self._on_rows(
                "slice_rows" if skipped else "take_rows", count, *arguments, *filter(None, [skipped])
            )
            column += source.width
        return done

    def _on_rows(self, kernel: str, count: int, *arguments: Any) -> Any:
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
