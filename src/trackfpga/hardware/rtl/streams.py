"""The words of a core's AXI4-Stream ports. The Verilog, the packer and the documents follow from these."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, computed_field

from trackfpga.nn.formats import Format


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    meaning: str = ""
    signed: bool = False


class Words(NamedTuple):
    """What passes on a stream. A packet, such as a graph or an event, ends at a word with `last`."""

    records: np.ndarray
    """Integers, shape (words, lanes, fields)."""
    last: np.ndarray
    keep: np.ndarray
    """Shape (words, lanes); false on padding."""
    user: np.ndarray
    """Shape (words, bits of `tuser`)."""

    @property
    def packet(self) -> np.ndarray:
        """Each word's packet, counted from 0."""
        return np.cumsum(self.last) - self.last

    @property
    def starts(self) -> np.ndarray:
        """Each packet's first word."""
        return np.flatnonzero(np.roll(self.last, 1))


class Stream(BaseModel, frozen=True):
    """A word holds a record for each lane, and a record its fields, each with the first in the lowest bits.

    A stream whose name starts with `s_` is an input. `keep` says whether it has `tkeep`.
    """

    name: str
    lanes: int
    fields: tuple[Field, ...]
    keep: bool = False
    user_bits: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def first_bits(self) -> list[int]:
        """Where each field starts in its record."""
        return [0, *accumulate(field.bits for field in self.fields[:-1])]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def record_bits(self) -> int:
        """Whole bytes."""
        return -(-sum(field.bits for field in self.fields) // 8) * 8

    @property
    def is_input(self) -> bool:
        return self.name.startswith("s_")

    @property
    def payload(self) -> dict[str, int]:
        """The bits of each port that a word takes, in the order of a packed word."""
        data = self.lanes * self.record_bits
        widths = {"tdata": data, "tlast": 1, "tuser": self.user_bits, "tkeep": self.keep * data // 8}
        return {port: bits for port, bits in widths.items() if bits}

    def split(self, tdata: Any) -> list[list[Any]]:
        """Return the slices of `tdata` for each lane and field."""
        records = (tdata[lane * self.record_bits :] for lane in range(self.lanes))
        spans = [slice(first, first + f.bits) for first, f in zip(self.first_bits, self.fields, strict=True)]
        return [[record[span] for span in spans] for record in records]

    def column(self, words: Words, field: str) -> np.ndarray:
        """Return a view of one field, of shape (words, lanes)."""
        return words.records[..., [own.name for own in self.fields].index(field)]

    def table(self) -> str:
        """Return the record in Markdown."""
        rows = [
            (f"{first + field.bits - 1}:{first}", f"`{field.name}`", field.meaning)
            for first, field in zip(self.first_bits, self.fields, strict=True)
        ]
        from tabulate import tabulate  # slow to import

        return tabulate(rows, ["Bits", "Field", "Value"], tablefmt="github", disable_numparse=True)

    def packets(self, rows: np.ndarray, counts: Sequence[int] | np.ndarray) -> Words:
        """Return packets of `counts` rows, each from a new word. An empty one is a word of padding."""
        counts = np.asarray(counts, np.int64)
        lengths = np.maximum(-(-counts // self.lanes), 1)
        packet = np.repeat(np.arange(len(counts)), lengths)
        word = np.arange(len(packet)) - (np.cumsum(lengths) - lengths)[packet]
        keep = word[:, None] * self.lanes + np.arange(self.lanes) < counts[packet, None]
        records = np.zeros((*keep.shape, len(self.fields)), np.int64)
        records[keep] = rows
        return Words(records, word == lengths[packet] - 1, keep, np.zeros((len(keep), self.user_bits), bool))

    def pack(self, words: Words) -> np.ndarray:
        """Return the bits of each word, the lowest first, up to whole bytes."""
        data = np.zeros((self.record_bits, *words.keep.shape), np.uint8)
        for place, bits in enumerate(self.split(data)[0]):
            for shift, bit in enumerate(bits):
                bit[:] = words.records[..., place] >> shift & 1
        ports = {
            "tdata": np.moveaxis(data, 0, -1).reshape(-1, self.payload["tdata"]),
            "tlast": words.last[:, None],
            "tuser": words.user,
            "tkeep": np.repeat(words.keep, self.record_bits // 8, axis=1),
        }
        bits = np.hstack([ports[port] for port in self.payload], dtype=np.uint8)
        return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8)))

    def unpack(self, bits: np.ndarray) -> Words:
        """The inverse of `pack`."""
        *parts, _ = np.hsplit(bits, list(accumulate(self.payload.values())))
        ports = dict(zip(self.payload, parts, strict=True))
        data = np.moveaxis(ports["tdata"].reshape(-1, self.lanes, self.record_bits), -1, 0)
        records = np.zeros((len(bits), self.lanes, len(self.fields)), np.int64)
        for place, (field, own) in enumerate(zip(self.fields, self.split(data)[0], strict=True)):
            weights = 1 << np.arange(field.bits)
            weights[-1] *= -1 if field.signed else 1
            records[..., place] = np.tensordot(weights, own, 1)
        keep = ports["tkeep"][:, :: self.record_bits // 8] if self.keep else np.ones(records.shape[:2])
        return Words(records, ports["tlast"][:, 0] > 0, keep > 0, ports.get("tuser", bits[:, :0]) > 0)

    def to_hex(self, words: Words) -> str:
        """Return a line for each packed word, as `$readmemh` takes them."""
        rows = np.packbits(self.pack(words), axis=1, bitorder="little")
        return "".join(row[::-1].tobytes().hex() + "\n" for row in rows)

    def from_hex(self, text: str) -> Words:
        """The inverse of `to_hex`. Text that is not whole packets is a `ValueError`."""
        rows = [np.frombuffer(bytes.fromhex(line), np.uint8)[::-1] for line in text.split()]
        packed = np.array(rows, np.uint8).reshape(len(rows), -(-sum(self.payload.values()) // 8))
        words = self.unpack(np.unpackbits(packed, axis=1, bitorder="little"))
        if not words.last[-1:].all():
            raise ValueError("the last packet has no end")
        return words


class FieldMap(BaseModel, frozen=True):
    """All that a host needs to talk to a core. `fields.json` holds one for each core."""

    core: str
    streams: tuple[Stream, ...]
    """The inputs, and last the one output."""
    constants: dict[str, int] = {}

    @property
    def ports(self) -> dict[str, tuple[bool, int]]:
        """Whether each port of the Verilog is an input, and its bits."""
        ports = {"aclk": (True, 1), "aresetn": (True, 1)}
        for stream in self.streams:
            forward = stream.payload | {"tvalid": 1}
            for port in ("tdata", "tkeep", "tuser", "tlast", "tvalid"):
                if port in forward:
                    ports[f"{stream.name}_{port}"] = stream.is_input, forward[port]
            ports[f"{stream.name}_tready"] = not stream.is_input, 1
        return ports


def score_stream(lanes: int, logit: Format) -> Stream:
    """Return the output of a core that gives a logit for each record of its input."""
    meaning = f"the score is 1 / (1 + exp(-logit / 2^{logit.fraction}))"
    field = Field("logit", -(-logit.bits // 8) * 8, meaning, signed=True)
    return Stream(name="m_scores", lanes=lanes, fields=(field,), keep=True, user_bits=lanes)


def score_words(field_map: FieldMap, logits: np.ndarray, counts: Sequence[int] | np.ndarray) -> Words:
    """Return what a `score_stream` carries for packets of `counts` logits."""
    words = field_map.streams[-1].packets(logits[:, None], counts)
    return words._replace(user=words.keep & (words.records[..., 0] >= field_map.constants["logit_cut"]))
