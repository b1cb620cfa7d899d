"""A core's AXI4-Lite registers, described once. Its slave, C header, Python driver and manual follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from tabulate import tabulate

from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.nn.formats import range_of

WORD_BYTES = 4


@dataclass(frozen=True)
class Register:
    """One word, or a table of `count` words. A single setting can be read back, and a table cannot."""

    name: str
    bits: int
    meaning: str
    count: int = 1
    signed: bool = False
    kind: Literal["setting", "counter", "constant"] = "setting"

    @property
    def low(self) -> int:
        return range_of(self.bits, signed=self.signed)[0]

    @property
    def high(self) -> int:
        return range_of(self.bits, signed=self.signed)[1]

    @property
    def access(self) -> str:
        return "r" if self.kind != "setting" else "rw" if self.count == 1 else "w"


@dataclass(frozen=True)
class RegisterMap:
    """Addresses count words here, and bytes on the bus. A table starts at a multiple of its size."""

    core: str
    registers: tuple[Register, ...]

    def __getitem__(self, name: str) -> Register:
        return next(register for register in self.registers if register.name == name)

    @cached_property
    def addresses(self) -> dict[str, int]:
        addresses, free = {}, 0
        for register in sorted(self.registers, key=lambda register: register.count):
            size = 1 << (register.count - 1).bit_length()
            addresses[register.name] = -(-free // size) * size
            free = addresses[register.name] + size
        return addresses

    @property
    def address_bits(self) -> int:
        return max(self.addresses[own.name] + own.count - 1 for own in self.registers).bit_length()

    def writes(self, values: Mapping[str, Any]) -> np.ndarray:
        """Return a row of address and data for each word of `values`. A negative word wraps to 32 bits."""
        rows = []
        for name, given in values.items():
            register, words = self[name], np.ravel(given).astype(np.int64)
            if len(words) > register.count or words.min() < register.low or words.max() > register.high:
                raise InputError(
                    f"The register {name} takes {register.count} values from {register.low} to "
                    f"{register.high}, and got {len(words)} from {words.min()} to {words.max()}."
                )
            rows.append(np.column_stack([self.addresses[name] + np.arange(len(words)), words & 0xFFFF_FFFF]))
        return np.concatenate(rows)

    def table(self) -> str:
        """Return the map in Markdown."""
        rows = [
            (
                f"0x{WORD_BYTES * address:05x}",
                f"`{name}`",
                self[name].count,
                f"{self[name].bits}{', signed' * self[name].signed}",
                self[name].access,
                self[name].meaning,
            )
            for name, address in self.addresses.items()
        ]
        header = ["Address", "Register", "Words", "Bits", "Access", "Value"]
        return tabulate(rows, header, tablefmt="github", disable_numparse=True)

    def files(self) -> dict[str, str]:
        """Return the C header and the Python driver, by their names. Neither needs trackfpga."""
        placed = [(self[name], WORD_BYTES * address) for name, address in self.addresses.items()]
        return {
            f"{self.core}_registers.{kind}": render(
                Path(__file__).with_name(f"registers.{kind}.j2"),
                core=self.core,
                registers=placed,
                span=WORD_BYTES << self.address_bits,
            )
            for kind in ("h", "py")
        }
