"""`FixedModel`: a network in fixed point.

Every back end is generated from one, and must equal it in every bit.
"""

import zlib
from bisect import bisect_left
from typing import ClassVar

import numpy as np
from pydantic import BaseModel

from trackfpga.core.graphs import Graphs
from trackfpga.core.logistic import expit
from trackfpga.nn.formats import Format


class FixedModel(BaseModel, frozen=True):
    """Integer weights, and the width, rounding and overflow rule of every tensor.

    Example:
        >>> fixed = model.segments[1].fixed(FixedModel)
        >>> all(name.startswith("ap_") for name in fixed.types.values())
        True
    """

    kind: str

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def checksum(self) -> int:
        """32 bits that tell it from another model."""
        return zlib.crc32(self.model_dump_json().encode())

    @property
    def types(self) -> dict[str, str]:
        """The C++ type of each tensor, by its name."""
        raise NotImplementedError


class FixedClassifier(FixedModel, frozen=True):
    """A fixed-point model that gives each edge or triplet a logit. A subclass defines `logit` and `logits`.

    Example:
        >>> model.segments[1].fixed(FixedClassifier).to_scores(np.array([0]))
        array([0.5])
    """

    aware_network: ClassVar[str]
    """For quantization-aware training: `package.module:name` of its `AwareNetwork`."""

    __hash__ = FixedModel.__hash__

    @property
    def logit(self) -> Format:
        raise NotImplementedError

    def logits(self, graphs: Graphs) -> np.ndarray:
        """Return the integer logit of every edge of `graphs`."""
        raise NotImplementedError

    def to_scores(self, logits: np.ndarray) -> np.ndarray:
        """Return the probabilities of integer logits. The host does this; the chip only cuts on the logit."""
        return expit(self.logit.decode(logits))

    def logit_cut(self, threshold: float) -> int:
        """Return the lowest integer logit whose score reaches `threshold`; `logit.high + 1` if none does."""
        logits = range(self.logit.low, self.logit.high + 1)
        return logits.start + bisect_left(logits, threshold, key=lambda n: float(self.to_scores(np.array(n))))
