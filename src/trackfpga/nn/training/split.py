"""The split by event, so that no event is on both sides of it in any segment."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trackfpga.core.errors import InputError


class Split(NamedTuple):
    """Event ids, ascending within each share."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_by_ranges(event_ids: np.ndarray, spans: Sequence[tuple[int, int]]) -> Split:
    """Take each share from its first event to its last."""
    events = np.unique(event_ids)
    shares = [events[(events >= first) & (events <= last)] for first, last in spans]
    for name, share, span in zip(Split._fields, shares, spans, strict=True):
        if not len(share):
            raise InputError(
                f"No event lies in {list(span)}, the {name} share of `training.event_ranges`. "
                "Correct it, or set it to null for a random split."
            )
    return Split(*shares)


def split_events(event_ids: np.ndarray, shares: tuple[float, float, float], seed: int) -> Split:
    """Deal the events out at random. Every share gets at least one.

    Args:
        event_ids: Shape (n,). They may repeat.
        shares: For training, validation and test. They add up to 1.
        seed: Of the shuffle.

    Example:
        >>> [len(share) for share in split_events(np.arange(10), (0.8, 0.1, 0.1), seed=1)]
        [8, 1, 1]
    """
    events = np.random.default_rng(seed).permutation(np.unique(event_ids))
    validation, test = (max(1, round(share * len(events))) for share in shares[1:])
    train = len(events) - validation - test
    if train < 1:
        raise InputError(
            f"{len(events)} events with hits are too few to split for training, validation and test. "
            "Add files to `data.train`, or raise `simulation.events`."
        )
    return Split(*map(np.sort, np.split(events, [train, train + validation])))
