"""The words of a core's AXI4-Stream ports. The Verilog, the packer and the documents follow from these."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, computed_field

from trackfpga.config import Interface
from trackfpga.core.errors import InputError
from trackfpga.hardware.bundle import packer
from trackfpga.hardware.bundle.packer import Words
from trackfpga.nn.formats import Format

DMA_BITS = (32, 1024)
"""The narrowest and the widest stream for AMD's AXI DMA."""
PORT_OF = {"last": "tlast", "user": "tuser", "keep": "tkeep", "id": "tid", "overflow": "overflow"}
"""Where a part of a word has a port of its own."""


@dataclass(frozen=True)
class Scale:
    """A field holds `(value - centre) / unit * 2^fraction`, by the rules of a `Format`."""

    fraction: int
    centre: float = 0
    unit: float = 1
    rounds: bool = True
    saturates: bool = True


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    meaning: str = ""
    signed: bool = False
    scale: Scale | None = None
    value_bits: int | None = None
    """Those that the core reads of a signed field, if not all. A larger value is an overflow."""

    @classmethod
    def scaled(cls, name: str, number: Format, centre: float, unit: float) -> Self:
        value = f"({name} - {centre!r})" if centre else name
        scale = Scale(number.fraction, centre, unit, number.rounds, number.saturates)
        return cls(name, number.bits, f"{value} / {unit!r} * 2^{number.fraction}", number.signed, scale)


class Stream(BaseModel, frozen=True):
    """A word holds a record for each lane, and a record its fields, each with the first in the lowest bits.

    A stream whose name starts with `s_` is an input. `keep` says whether it marks its padding.
    """

    name: str
    lanes: int
    fields: tuple[Field, ...]
    keep: bool = False
    user_bits: int = 0
    user: Literal["passes", "overflow"] | None = None
    """What `tuser` says: which lanes reach the cut, or that the core has cut the event."""
    capacity: int | None = None
    """Most records in a packet. More are an overflow."""
    first_layer: int | None = None
    """That of lane 0, if each lane carries one layer of the detector."""
    fold: int = 1
    """The words that it then takes to give each layer a lane once."""
    id_bits: int = 0
    overflow: bool = False
    dma: bool = False
    """These three are those of `FieldMap.outside`."""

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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def parts(self) -> dict[str, int]:
        """The bits of each part of a packed word, from the lowest."""
        records = self.lanes * self.record_bits
        keep = self.keep * (self.lanes if self.dma else records // 8)
        side_band = {"user": self.user_bits, "keep": keep, "id": self.id_bits, "overflow": int(self.overflow)}
        parts = {"records": records, "last": 1} | side_band
        if self.dma:
            used = records + sum(side_band.values())
            zeros = max(1 << (used - 1).bit_length(), DMA_BITS[0]) - used
            parts = {"records": records} | side_band | {"zeros": zeros, "last": 1}
        return {part: bits for part, bits in parts.items() if bits}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def payload(self) -> dict[str, int]:
        """The bits of each port that a word takes, in the same order."""
        if self.dma:
            return {"tdata": sum(self.parts.values()) - 1, "tlast": 1}
        return {PORT_OF.get(part, "tdata"): bits for part, bits in self.parts.items()}

    @property
    def spans(self) -> dict[str, slice]:
        """Where each part lies in a packed word."""
        ends = zip(self.parts.items(), accumulate(self.parts.values()), strict=True)
        return {part: slice(end - bits, end) for (part, bits), end in ends}

    @property
    def is_input(self) -> bool:
        return self.name.startswith("s_")

    @property
    def inside(self) -> Self:
        """The stream as its core declared it."""
        return self.model_copy(update={"id_bits": 0, "overflow": False, "dma": False})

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
        return packer.packets(self.model_dump(), rows, counts)

    def pack(self, words: Words) -> np.ndarray:
        return packer.to_bits(self.model_dump(), words)

    def unpack(self, bits: np.ndarray) -> Words:
        return packer.from_bits(self.model_dump(), bits)

    def to_hex(self, words: Words) -> str:
        return packer.to_hex(self.pack(words))

    def from_hex(self, text: str) -> Words:
        return packer.from_hex(self.model_dump(), text)

    def overflows(self, words: Words) -> np.ndarray:
        """Return whether each packet overflows. Without `keep`, a core can only count whole words."""
        counted = words.keep if self.keep else np.arange(self.lanes) == np.zeros((len(words.last), 1))
        wrong = np.zeros_like(counted)
        if self.capacity:
            word = np.arange(len(words.last)) - words.starts[words.packet]
            wrong |= word[:, None] * self.lanes + np.arange(self.lanes) >= self.capacity
        for field in (own for own in self.fields if own.value_bits):
            wrong |= ~np.isin(self.column(words, field.name) >> int(field.value_bits or 0) - 1, (-1, 0))
        flagged = (wrong & counted).any(axis=1) | (words.user.any(axis=1) & (self.user == "overflow"))
        return np.bincount(words.packet, flagged) > 0


class FieldMap(BaseModel, frozen=True):
    """All that a host needs to talk to a core. `fields.json` holds one for each core."""

    core: str
    streams: tuple[Stream, ...]
    """The inputs, and last the one output."""
    constants: dict[str, int] = {}
    """Among them `logit_cut` and `model_id`, which change with the model and are stored apart."""

    @property
    def ports(self) -> dict[str, tuple[bool, int]]:
        """Whether each port of the Verilog is an input, and its bits."""
        ports = {"aclk": (True, 1), "aresetn": (True, 1)}
        # The id and the flag come last, so that the other ports keep their places.
        for group in (("tdata", "tkeep", "tuser", "tlast", "tvalid", "tready"), ("tid", "overflow")):
            for stream in self.streams:
                widths = stream.payload | {"tvalid": 1, "tready": 1}
                for port in filter(widths.__contains__, group):
                    ports[f"{stream.name}_{port}"] = stream.is_input != (port == "tready"), widths[port]
        return ports

    def outside(self, interface: Interface) -> Self:
        """Return the map of the finished core: with an id and an overflow flag, and perhaps for a DMA."""
        streams = []
        for stream in self.streams:
            has_id = stream is self.streams[0] or not stream.is_input
            added = {"id_bits": interface.id_bits * has_id, "overflow": not stream.is_input}
            streams.append(stream.model_copy(update=added | {"dma": interface.dma}))
            if interface.dma and streams[-1].payload["tdata"] > DMA_BITS[1]:
                raise InputError(
                    f"{stream.name} would be {streams[-1].payload['tdata']:,} bits wide, and a DMA takes at "
                    f"most {DMA_BITS[1]:,}. Use fewer lanes, or leave `hardware.interface.dma` off."
                )
        return self.model_copy(update={"streams": tuple(streams)})


def score_stream(lanes: int, logit: Format) -> Stream:
    """Return the output of a core that gives a logit for each record of its input."""
    meaning = f"the score is 1 / (1 + exp(-logit / 2^{logit.fraction}))"
    field = Field("logit", -(-logit.bits // 8) * 8, meaning, signed=True, scale=Scale(logit.fraction))
    return Stream(name="m_scores", lanes=lanes, fields=(field,), keep=True, user_bits=lanes, user="passes")


def score_words(field_map: FieldMap, logits: np.ndarray, counts: Sequence[int] | np.ndarray) -> Words:
    """Return what a `score_stream` carries for packets of `counts` logits."""
    words = field_map.streams[-1].packets(logits[:, None], counts)
    return words._replace(user=words.keep & (words.records[..., 0] >= field_map.constants["logit_cut"]))
