"""Pieces of Verilog, for the circuits that write their own."""

from collections.abc import Sequence


def literal(value: int, width: int) -> str:
    return f"{width}'h{int(value) & (1 << width) - 1:x}"


def joined(parts: Sequence[str]) -> str:
    """Concatenate Verilog expressions, with the first in the lowest bits."""
    return parts[0] if len(parts) == 1 else f"{{{', '.join(reversed(parts))}}}"
