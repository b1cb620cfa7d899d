"""Tracks from a transformer's outputs for each hit."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import log_softmax, softmax

from trackfpga.config import Clustering

VOTING_ROUNDS = 20
LONE_TRACK_RADIUS = 0.25
"""In standard deviations of the training's parameters."""


def by_event(label: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Label each event's rows. An event without outputs, which is NaN, gets -1."""
    labels = np.full(len(rows), -1)
    for event in (slice(*ends) for ends in pairwise(offsets)):
        if len(rows[event]) and not np.isnan(rows[event]).any():
            labels[event] = label(rows[event])
    return labels


def cluster(parameters: np.ndarray, settings: Clustering, spreads: Sequence[float] = (1,)) -> np.ndarray:
    """HDBSCAN works by contrast, so it misses a lone track. That is the hits near their median."""
    from sklearn.cluster import HDBSCAN  # slow to import

    if len(parameters) < max(settings.min_cluster_size, settings.min_samples):
        return np.full(len(parameters), -1)
    finder = HDBSCAN(
        settings.min_cluster_size,
        settings.min_samples,
        algorithm="kd_tree",
        cluster_selection_method=settings.selection,
        copy=True,
    )
    labels = finder.fit_predict(parameters * (settings.weights or 1))
    if labels.max() < 0:
        offsets = (parameters - np.median(parameters, axis=0)) / spreads
        near = np.linalg.norm(offsets, axis=1) < LONE_TRACK_RADIUS
        labels[near] = 0 if near.sum() >= settings.min_cluster_size else -1
    return labels


def classify(logits: np.ndarray, bins: Sequence[int], rounds: int = VOTING_ROUNDS) -> np.ndarray:
    """Give each hit its likeliest class, as weighted by the share of the event's hits in each class.

    Without the weights, a track near the border of a bin is split. They come from `rounds` of expectation
    and maximisation over the classes that are some hit's first choice.
    """
    parts = [log_softmax(part, axis=1) for part in np.split(logits, np.cumsum(bins)[:-1], axis=1)]
    classes = np.unique(np.column_stack([part.argmax(axis=1) for part in parts]), axis=0)
    likelihood = softmax(
        np.sum([part[:, own] for part, own in zip(parts, classes.T, strict=True)], axis=0), axis=1
    )
    belief = likelihood
    for _ in range(rounds):
        belief = likelihood * np.square(belief.mean(axis=0))  # squared, so that near rivals do not draw
        belief /= belief.sum(axis=1, keepdims=True)
    return belief.argmax(axis=1)
