"""Streams words through a simulated core, and compares every bit that comes out."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.tools import run_tool
from trackfpga.hardware.bench import REMEDY, STALL_PERCENT
from trackfpga.hardware.rtl.streams import PORT_OF, FieldMap, Stream, Words


class Streamed(NamedTuple):
    """What a core gave, all of it as expected."""

    output: Words
    """Its `keep` marks the results that were compared."""
    cycles: pd.DataFrame
    """A row a packet, with the cycles of its first and last word on each stream, such as `scores_last`."""

    @property
    def compared(self) -> int:
        return int(self.output.keep.sum())

    @property
    def logits(self) -> np.ndarray:
        return self.output.records[self.output.keep, 0]


@dataclass(frozen=True)
class Bench:
    """bench.cpp, compiled with one core."""

    program: Path
    field_map: FieldMap

    def run(
        self,
        inputs: Sequence[Words],
        expected: Words,
        name_of: Callable[[int, int], str],
        stall_percent: int = STALL_PERCENT,
        undefined: np.ndarray | None = None,
    ) -> Streamed:
        """Send `inputs`, with random bits in their padding. Any difference from `expected` is a `CheckError`.

        `name_of` says what a word and lane of the output stand for. Of the words that `undefined` marks,
        the records and `tuser` are not compared.
        """
        *_, stream = streams = self.field_map.streams
        label = f"rtl, {self.field_map.core}"
        checked = np.ones((len(expected.last), 1), bool) if undefined is None else ~undefined[:, None]
        if not ((expected.keep & checked).any() if stream.keep else checked.any()):
            raise CheckError(f"{label}: the vectors hold no result, so nothing was checked.")
        inputs, expected = tagged(self.field_map, inputs, expected)
        wanted = stream.pack(expected)
        given, passed, broken = self._simulate([*map(with_noise, streams, inputs), wanted], stall_percent)
        defined = defined_bits(stream, expected, undefined)
        for word, bit in np.argwhere((given != wanted[: len(given)]) & defined[: len(given)])[:1]:
            lane, cause = _difference(stream, given[word], wanted[word], bit)
            raise CheckError(f"{label}: {name_of(word, lane)} {cause}.\n{REMEDY}")
        if broken:
            raise CheckError(f"{label}: at {name_of(len(given), 0)}, {broken}.\n{REMEDY}")
        cycles = {}
        for own, words, cycle in zip(streams, [*inputs, expected], passed, strict=True):
            # A core may answer before it has swallowed the surplus of the last packet.
            cycle = np.pad(cycle, (0, len(words.last) - len(cycle)), "edge")
            cycles[f"{own.name[2:]}_first"] = cycle[words.starts]
            cycles[f"{own.name[2:]}_last"] = cycle[words.last]
        return Streamed(stream.unpack(given)._replace(keep=expected.keep & checked), pd.DataFrame(cycles))

    def _simulate(self, packed: list[np.ndarray], stalls: int) -> tuple[np.ndarray, list[np.ndarray], str]:
        """Return the bits that came out, the cycle of each stream's words, and the rule that was broken."""
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
            files = [Path(folder, f"{stream.name}.words") for stream in self.field_map.streams]
            for path, bits in zip(files, packed, strict=True):
                np.packbits(bits, bitorder="little").tofile(path)
            broken = run_tool([str(self.program), str(stalls)], Path(folder), "The bench")
            given = np.unpackbits(np.fromfile(files[-1], np.uint8), bitorder="little")
            cycles = [np.fromfile(path.with_suffix(".cycles"), np.int64) for path in files]
        return given.reshape(-1, packed[-1].shape[1]), cycles, broken


def tagged(field_map: FieldMap, inputs: Sequence[Words], expected: Words) -> tuple[list[Words], Words]:
    """Give each packet a random id, which only its first word carries. Expect that, and the overflow flag."""
    first, *others = inputs
    ids = np.random.default_rng(0).integers(1 << 64, size=len(first.last), dtype=np.uint64)
    flags = [own.overflows(words) for own, words in zip(field_map.streams, [*inputs, expected], strict=True)]
    overflow = np.any(flags, axis=0)[expected.packet] & expected.last
    answer = expected._replace(id=ids[first.starts][expected.packet], overflow=overflow)
    return [first._replace(id=ids), *others], answer


def with_noise(stream: Stream, words: Words) -> np.ndarray:
    bits = stream.pack(words)
    noise = np.random.default_rng(0).integers(2, size=bits.shape, dtype=np.uint8)
    return np.where(defined_bits(stream, words), bits, noise)


def defined_bits(stream: Stream, words: Words, undefined: np.ndarray | None = None) -> np.ndarray:
    """Return which bits of the packed words carry something: all but the padding among the records."""
    counted = words.keep if stream.keep or stream.is_input else np.ones_like(words.keep)
    fields = np.broadcast_to(-counted[..., None].astype(np.int64), words.records.shape)
    defined = stream.pack(words._replace(records=fields)) > 0
    defined[:, stream.parts["records"] :] = True
    if undefined is not None:
        for part in {"records", "user"} & stream.parts.keys():
            defined[undefined, stream.spans[part]] = False
    return defined


def _difference(stream: Stream, given: np.ndarray, expected: np.ndarray, bit: int) -> tuple[int, str]:
    """Return the lane in which two packed words differ at `bit`, and how."""
    if bit >= stream.parts["records"]:
        part = np.repeat(list(stream.parts), list(stream.parts.values()))[bit]
        return 0, f"is in a word with a wrong {PORT_OF.get(part, 'tdata')}"
    lane, place = divmod(bit, stream.record_bits)
    field = np.searchsorted(stream.first_bits, place, "right") - 1
    ours, theirs = stream.unpack(np.stack([given, expected])).records[:, lane, field]
    return lane, f"gives the {stream.fields[field].name} {ours}, but {theirs} is expected"


def read_vectors(path: Path, columns: int) -> np.ndarray:
    """Return a table of test vectors, which must have so many columns."""
    try:
        table = pd.read_csv(path, dtype=np.int64).to_numpy()
    except (OSError, ValueError, OverflowError) as error:
        raise damaged(path) from error
    if table.shape[1] != columns:
        raise damaged(path)
    return table


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing, cut short or not a table of integers.\n{REMEDY}")
