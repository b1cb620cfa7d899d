"""One quantity as text, with its uncertainty or its unit. An uncertainty is statistical, and one sigma."""

import math
from collections.abc import Mapping

from trackfpga.core.uncertainties import auc_error, share_error

UNKNOWN = "n/a"


def known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def number(value: float | None, spec: str = ",", unit: str = "") -> str:
    """Show a figure that has no uncertainty.

    >>> number(13202), number(2.914, ".2f", "ns"), number(None)
    ('13,202', '2.91 ns', 'n/a')
    """
    return f"{value:{spec}} {unit}".strip() if known(value) else UNKNOWN


def with_error(value: float | None, error: float | None, unit: str = "") -> str:
    """Round both to the error's first digit, or to its second if the first is a 1.

    >>> with_error(0.97612, 0.0023), with_error(0.2512, 0.0141, "ns")
    ('0.976 ± 0.002', '0.251 ± 0.014 ns')
    """
    if not (known(value) and known(error) and error):
        return number(value, ".4g", unit)
    places = max(-math.floor(math.log10(error / 2)), 0)
    return f"{value:z,.{places}f} ± {error:,.{places}f} {unit}".strip()


def share(value: float | None, of: float | None) -> str:
    """Show the share `value` of so many particles, tracks or hits.

    >>> share(0.976, 5000), share(1.0, 400)
    ('0.976 ± 0.002', '1.0000 ± 0.0012')
    """
    return with_error(value, share_error(value, of))


def auc(edges: Mapping[str, float]) -> str:
    """Show the AUC of what `edge_figures` gave."""
    return with_error(edges["auc"], auc_error(edges))


def cycles(count: float | None, clock_ns: float) -> str:
    """Show a time on the chip, for a clock of that period.

    >>> cycles(76, 4.0), cycles(1, 4.0), cycles(8.5, 5.0)
    ('76 cycles (304 ns)', '1 cycle (4 ns)', '8.5 cycles (42.5 ns)')
    """
    if count is None:
        return UNKNOWN
    return f"{round(count, 1):,.10g} cycle{'s' * int(count != 1)} ({round(count * clock_ns, 1):,.10g} ns)"
