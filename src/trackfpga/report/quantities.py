"""One quantity as text, with its uncertainty or its unit. An uncertainty is statistical, and one sigma."""

import math
from collections.abc import Mapping

UNKNOWN = "n/a"


def known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def number(value: float | None, spec: str = ",", unit: str = "") -> str:
    """>>> number(13202), number(2.914, ".2f", "ns"), number(None)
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


def share_error(value: float, of: float) -> float:
    """Half of Wilson's interval, which is not zero where all or none pass."""
    return math.sqrt(of * value * (1 - value) + 0.25) / (of + 1)


def share(value: float | None, of: float | None) -> str:
    """Show the share `value` of so many particles, tracks or hits.

    >>> share(0.976, 5000), share(1.0, 400)
    ('0.976 ± 0.002', '1.0000 ± 0.0012')
    """
    return with_error(value, share_error(value, of) if value is not None and of else None)


def auc_error(area: float, true: int, false: int) -> float:
    """Hanley and McNeil's, for so many true and false edges."""
    among_true = area / (2 - area) - area**2
    among_false = 2 * area**2 / (1 + area) - area**2
    variance = area * (1 - area) + (true - 1) * among_true + (false - 1) * among_false
    return math.sqrt(max(variance, 0) / (true * false))


def auc(edges: Mapping[str, float]) -> str:
    """Show the AUC of what `edge_figures` gave."""
    if not known(edges["auc"]):
        return UNKNOWN
    true, false = (int(edges[f"{kind}_passed"] + edges[f"{kind}_rejected"]) for kind in ("true", "false"))
    return with_error(edges["auc"], auc_error(edges["auc"], true, false))


def cycles(count: float | None, clock_ns: float) -> str:
    """>>> cycles(76, 4.0), cycles(1, 4.0), cycles(8.5, 5.0)
    ('76 cycles (304 ns)', '1 cycle (4 ns)', '8.5 cycles (42.5 ns)')
    """
    if count is None:
        return UNKNOWN
    return f"{round(count, 1):,.10g} cycle{'s' * (count != 1)} ({round(count * clock_ns, 1):,.10g} ns)"
