"""The order of an MLP's layers in a state dict. A file's own order is at best that of their declaration."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice

CARDINALS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
ORDINALS = ["zeroth", "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"]
MOST_SERIES = 8

Shapes = Mapping[str, tuple[int, ...]]


def certain_order(shapes: Shapes) -> list[str] | None:
    """Return the only order in which each layer takes what the one before gives, and numbered ones ascend.

    >>> certain_order({"out": (1, 8), "fc2": (8, 8), "fc1": (8, 8), "in": (8, 3)})
    ['in', 'fc1', 'fc2', 'out']
    >>> certain_order({"out": (1, 8), "left": (8, 8), "right": (8, 8), "in": (8, 3)}) is None
    True
    """
    series: dict[tuple[str, ...], list[str]] = {}
    for name in sorted(shapes, key=lambda name: _split(name)[1]):
        series.setdefault(_split(name)[0], []).append(name)
    if len(series) > MOST_SERIES:
        return None
    orders = list(islice(_orders(list(series.values()), shapes, None), 2))
    return orders[0] if len(orders) == 1 else None


def _split(name: str) -> tuple[tuple[str, ...], list[int]]:
    """Return the words of a name, and its numbers."""
    words = []
    numbers = []
    for word in re.findall(r"\d+|[a-z]+", name.lower()):
        spelled = [own.index(word) for own in (CARDINALS, ORDINALS) if word in own]
        numbers += [int(word)] if word.isdigit() else spelled
        words.append("#" if word.isdigit() or spelled else word)
    return tuple(words), numbers


def _orders(series: list[list[str]], shapes: Shapes, given: int | None) -> Iterator[list[str]]:
    if not any(series):
        yield []
    for place, own in enumerate(series):
        if own and given in (None, shapes[own[0]][1]):
            rest = [*series[:place], own[1:], *series[place + 1 :]]
            yield from ([own[0], *order] for order in _orders(rest, shapes, shapes[own[0]][0]))
