"""How a network's matrices are padded and tiled, and the kernels that this takes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from trackfpga.config import OpenCl
from trackfpga.core.templating import render

VECTOR = 16
FLOAT_BYTES = 4


def rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


class Tiling(NamedTuple):
    rows: int
    outputs: int
    inputs: int
    block_rows: int
    block_outputs: int

    @classmethod
    def of(cls, matrix: np.ndarray, settings: OpenCl) -> "Tiling":
        """A narrow layer gets narrow tiles. The last column of `matrix` is the bias."""
        outputs, inputs = len(matrix), matrix.shape[1] - 1
        block = min(settings.block[1], rounded_up(outputs, VECTOR))
        depth = rounded_up(min(settings.tile[2], inputs), VECTOR)
        return cls(
            settings.tile[0],
            min(settings.tile[1], rounded_up(outputs, block)),
            depth,
            settings.block[0],
            block,
        )

    @property
    def kernel(self) -> str:
        return f"dense_{self.inputs}x{self.outputs}"

    @property
    def items(self) -> tuple[int, int]:
        return self.rows // self.block_rows, self.outputs // self.block_outputs

    @property
    def local_bytes(self) -> int:
        return (self.rows + self.outputs) * self.inputs * FLOAT_BYTES

    def padded(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights, shape (inputs, outputs), and the biases."""
        outputs, inputs = len(matrix), matrix.shape[1] - 1
        more_in, more_out = -inputs % self.inputs, -outputs % self.outputs
        weights = np.pad(matrix[:, :-1].T, ((0, more_in), (0, more_out)))
        return np.ascontiguousarray(weights, np.float32), np.pad(matrix[:, -1], (0, more_out)).astype(
            np.float32
        )


def kernel_source(layers: dict[str, np.ndarray], settings: OpenCl) -> str:
    tilings = sorted({Tiling.of(matrix, settings) for matrix in layers.values()})
    return render(Path(__file__).with_name("kernels.cl.j2"), tilings=tilings)
