"""The split by event, so that no event is on both sides of it in any segment."""

from typing import NamedTuple

import numpy as np

from trackfpga.errors import InputError


class Split(NamedTuple):
    """Event ids, ascending within each share."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_events(event_ids: np.ndarray, shares: tuple[float, float, float], seed: int) -> Split:
    """Deal the events out at random. Every share gets at least one."""
    events = np.random.default_rng(seed).permutation(np.unique(event_ids))
    validation, test = (max(1, round(share * len(events))) for share in shares[1:])
    train = len(events) - validation - test
    if train < 1:
        raise InputError(
            f"{len(events)} events with hits are too few to split for training, validation and test. "
            "Add files to `data.train`, or raise `simulation.events`."
        )
    return Split(*map(np.sort, np.split(events, [train, train + validation])))
