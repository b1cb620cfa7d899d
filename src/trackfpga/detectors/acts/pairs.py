"""The loops over pairs and triplets of hits.

A point is `(across, depth, height)`: `(phi, r, z)` around the z axis, and `(u, w, v)` on planes across w.
A pair has five quantities:

    step    the change of phi                     the change of u
    bend    the curvature, seen from the z axis   du/dw
    rise    eta                                   dv/dw
    miss    z0                                    u at the source
    other   the length                            v at the source
"""

import math

import numpy as np

from trackfpga.core.compiling import compiled, inlined

STEP, BEND, RISE, MISS, OTHER = range(5)
SHORTEST_WITNESS = 0.1
"""Of a pair's length. A much shorter pair has too rough a direction to bear it out."""


@inlined
def _quantities(points: np.ndarray, a: int, b: int, around: bool) -> tuple[float, float, float, float, float]:
    step = points[b, 0] - points[a, 0]
    near, far = points[a, 1], points[b, 1]
    lift = points[b, 2] - points[a, 2]
    if not around:
        bend = step / (far - near)
        rise = lift / (far - near)
        return step, bend, rise, points[a, 0] - near * bend, points[a, 2] - near * rise
    step = (step + math.pi) % (2 * math.pi) - math.pi
    chord = math.sqrt((far - near) ** 2 + 4 * near * far * math.sin(step / 2) ** 2)
    bend = 2 * math.sin(step) / chord
    slope = lift / _arc(chord, bend)
    return step, bend, math.asinh(slope), points[a, 2] - slope * _arc(near, bend), math.hypot(chord, lift)


@inlined
def _arc(chord: float, curvature: float) -> float:
    sine = min(abs(chord * curvature) / 2, 1.0)
    return chord * math.asin(sine) / sine if sine > 0 else chord


@compiled
def quantities(points: np.ndarray, pairs: np.ndarray, around: bool) -> np.ndarray:
    """Return those of each pair, shape (pairs, 5)."""
    found = np.empty((pairs.shape[1], 5))
    for pair in range(pairs.shape[1]):
        own = _quantities(points, pairs[0, pair], pairs[1, pair], around)
        for place in range(5):
            found[pair, place] = own[place]
    return found


@compiled
def within_windows(
    points: np.ndarray,
    level: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    windows: np.ndarray,
    around: bool,
    found: np.ndarray,
) -> int:
    """Write the sender, receiver and link of an event's pairs into `found`, and return their number.

    Layer n has the points `starts[n]:starts[n + 1]`, sorted by `across`. Link n joins the layers `ends[n]`,
    within `windows[n]`. Inside one layer, a pair leads to the higher `level`. The search ends once `found`
    is full.
    """
    count = 0
    for link in range(len(ends)):
        sending, receiving = ends[link, 0], ends[link, 1]
        first, size = starts[receiving], starts[receiving + 1] - starts[receiving]
        low, high = windows[link, 0], windows[link, 1]
        # Three turns of the receivers close the circle.
        lowest, end = (-size, 2 * size) if around else (0, size)
        for a in range(starts[sending], starts[sending + 1]):
            while lowest < end and _across(points, first, size, lowest) < points[a, 0] + low[STEP]:
                lowest += 1
            for place in range(lowest, min(end, lowest + size)):
                if _across(points, first, size, place) > points[a, 0] + high[STEP]:
                    break
                b = first + place % size
                if sending == receiving and level[b] <= level[a]:
                    continue
                own = _quantities(points, a, b, around)
                inside = True
                for quantity in range(BEND, 5):
                    inside &= low[quantity] <= own[quantity] <= high[quantity]
                if inside:
                    found[count, 0], found[count, 1], found[count, 2] = a, b, link
                    count += 1
                    if count == len(found):
                        return count
    return count


@inlined
def _across(points: np.ndarray, first: int, size: int, place: int) -> float:
    return points[first + place % size, 0] + 2 * math.pi * (place // size)


@compiled
def kinks(
    receivers: np.ndarray,
    starts: np.ndarray,
    directions: np.ndarray,
    usual: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """Return each pair's least kink to a pair before it, to one after it, and within two that bypass it.

    Hit n sends the pairs `starts[n]:starts[n + 1]`. A kink is the change of `directions`, in units of what
    is `usual` for the shorter of the two pairs. It is infinite where there is no such pair.
    """
    least = np.full((len(receivers), 3), np.inf)
    direct = np.full(len(starts), -1)
    for hit in range(len(starts) - 1):
        for first in range(starts[hit], starts[hit + 1]):
            direct[receivers[first]] = first
        for first in range(starts[hit], starts[hit + 1]):
            for second in range(starts[receivers[first]], starts[receivers[first] + 1]):
                shorter = first if lengths[first] < lengths[second] else second
                bend = (directions[second, 0] - directions[first, 0]) / usual[shorter, 0]
                rise = (directions[second, 1] - directions[first, 1]) / usual[shorter, 1]
                kink = math.sqrt(bend**2 + rise**2)
                if lengths[first] > SHORTEST_WITNESS * lengths[second]:
                    least[second, 0] = min(least[second, 0], kink)
                if lengths[second] > SHORTEST_WITNESS * lengths[first]:
                    least[first, 1] = min(least[first, 1], kink)
                bypassed = direct[receivers[second]]
                if bypassed >= starts[hit]:
                    least[bypassed, 2] = min(least[bypassed, 2], kink)
    return least
