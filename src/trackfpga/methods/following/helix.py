"""A Kalman filter on a helix, whose circle and whose rise are filtered apart. Lengths are mm."""

import math
from typing import NamedTuple

from trackfpga.core.compiling import inlined
from trackfpga.detectors.trackml.geometry import BEND
from trackfpga.methods.following.layers import BARRELS, BENDING, BENDING_STEP, LAYERS

CURVATURE_AT_1_GEV = 2 * BEND
PION_MASS = 0.1396
ENERGY_LOSS = 0.01
"""The relative change of the curvature in a layer, as an error."""
FIELD_ERROR = 0.12
"""That of `BENDING`, as a share of what it lacks from 1."""
TILT_SHARE = 0.1
"""The part of the turn by that error that also goes into the slope."""


class Circle(NamedTuple):
    """The covariance of the offset across the track (u), its azimuth (p) and its curvature (k)."""

    uu: float
    up: float
    uk: float
    pp: float
    pk: float
    kk: float


class Rise(NamedTuple):
    """The covariance of z (w) and of the slope (t)."""

    ww: float
    wt: float
    tt: float


class Helix(NamedTuple):
    """A point of a track, and its way outward from there."""

    x: float
    y: float
    z: float
    cos: float
    sin: float
    curvature: float
    """In the central field. It is positive for a turn to the left."""
    slope: float
    """dz/ds, where s is the path across the beam."""
    circle: Circle
    rise: Rise


class Residual(NamedTuple):
    """Where a point lies from a helix."""

    u: float
    w: float
    along: float
    """The derivative of u by the azimuth, and of w by the slope."""
    by_offset: float
    by_curvature: float


@inlined
def with_errors(helix: Helix, circle: Circle, rise: Rise) -> Helix:
    return Helix(helix.x, helix.y, helix.z, helix.cos, helix.sin, helix.curvature, helix.slope, circle, rise)


@inlined
def bending(z: float) -> float:
    place = abs(z) * (1 / BENDING_STEP)
    return BENDING[int(place) if place < len(BENDING) else -1]


@inlined
def arc(chord: float, curvature: float) -> float:
    square = (chord * curvature) ** 2
    return chord * (1 + square * (1 / 24 + square * (3 / 640 + square * (1 / 900))))


@inlined
def azimuth(x: float, y: float) -> float:
    """atan2 to 1e-5, in a fifth of the time."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-9)
    square = ratio * ratio
    angle = ratio * (
        0.999866 + square * (-0.3302995 + square * (0.180141 + square * (-0.085133 + square * 0.0208351)))
    )
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


@inlined
def _turn(angle: float) -> tuple[float, float]:
    """Return sin(angle) / angle and (1 - cos(angle)) / angle, for up to a quarter of a turn."""
    square = angle * angle
    forward = 1 - square * (1 / 6 - square * (1 / 120 - square * (1 / 5040 - square * (1 / 362880))))
    sideways = 1 / 2 - square * (1 / 24 - square * (1 / 720 - square * (1 / 40320)))
    return forward, angle * sideways


@inlined
def advanced(helix: Helix, path: float) -> Helix:
    field = bending(helix.z + helix.slope * path / 2)
    angle = helix.curvature * field * path
    forward, sideways = _turn(angle)
    cos = 1 - angle * sideways
    sin = angle * forward
    # A change of the curvature moves the azimuth by `turn` times as much, and the offset by `lever` times.
    turn = path * field
    lever = turn * path / 2
    uu, up, uk, pp, pk, kk = helix.circle
    new_uk = uk + path * pk + lever * kk
    offset_azimuth = up + path * pp + lever * pk
    new_uu = uu + path * up + lever * uk + path * offset_azimuth + lever * new_uk
    new_pk = pk + turn * kk
    circle = Circle(new_uu, offset_azimuth + turn * new_uk, new_uk, pp + turn * (pk + new_pk), new_pk, kk)
    ww, wt, tt = helix.rise
    return Helix(
        helix.x + path * (helix.cos * forward - helix.sin * sideways),
        helix.y + path * (helix.sin * forward + helix.cos * sideways),
        helix.z + path * helix.slope,
        helix.cos * cos - helix.sin * sin,
        helix.sin * cos + helix.cos * sin,
        helix.curvature,
        helix.slope,
        circle,
        Rise(ww + path * (2 * wt + path * tt), wt + path * tt, tt),
    )


@inlined
def path_to_radius(helix: Helix, radius: float) -> float:
    """Return the path to a cylinder, which is negative inward, or NaN if the track turns before it."""
    outward = helix.x * helix.cos + helix.y * helix.sin
    aside = helix.y * helix.cos - helix.x * helix.sin
    gain = radius * radius - helix.x * helix.x - helix.y * helix.y
    curvature = helix.curvature * bending(helix.z)
    # r^2 is a ratio of quadratics in the tangent of half the turn.
    root = outward * outward + gain * (1 + curvature * aside - gain * curvature * curvature / 4)
    if root <= 0 or outward <= 0:
        return math.nan
    tangent = gain / (outward + math.sqrt(root))
    return arc(tangent / math.sqrt(1 + (curvature * tangent) ** 2 / 4), curvature)


@inlined
def kink_variance(curvature: float, slope: float) -> float:
    """Return the variance of the scattering angle, for a kick of 1."""
    inverse_square = curvature**2 * CURVATURE_AT_1_GEV**-2 / (1 + slope * slope)
    return inverse_square * (1 + PION_MASS**2 * inverse_square)


@inlined
def scattered(helix: Helix, layer: int, curvature: float, share: float) -> Helix:
    """Return the helix after `share` of a layer's material, for the momentum that `curvature` stands for."""
    stretch = 1 + helix.slope * helix.slope
    traversed = math.sqrt(stretch) / (1.0 if layer < BARRELS else max(abs(helix.slope), 0.3))
    kink = share * LAYERS[layer].kick ** 2 * traversed * kink_variance(curvature, helix.slope)
    unknown_field = share * (FIELD_ERROR * (1 - bending(helix.z)) * curvature) ** 2
    uu, up, uk, pp, pk, kk = helix.circle
    kk += curvature**2 * (share * ENERGY_LOSS**2 + kink * helix.slope**2) + unknown_field
    ww, wt, tt = helix.rise
    # The radial field also tilts a track that has turned away from the radius.
    tt += kink * stretch**2 + unknown_field * stretch * (helix.x**2 + helix.y**2) * TILT_SHARE**2
    return with_errors(helix, Circle(uu, up, uk, pp + kink * stretch, pk, kk), Rise(ww, wt, tt))


@inlined
def residual(helix: Helix, x: float, y: float, z: float) -> Residual:
    field = bending((2 * helix.z + z) / 3)
    curvature = helix.curvature * field
    along = (x - helix.x) * helix.cos + (y - helix.y) * helix.sin
    across = (y - helix.y) * helix.cos - (x - helix.x) * helix.sin
    half_square = (along * along + across * across) / 2
    u = across - curvature * half_square
    return Residual(u, z - helix.z - helix.slope * along, along, 1 - curvature * across, half_square * field)


@inlined
def _gains(circle: Circle, point: Residual) -> tuple[float, float, float, float]:
    """Return the covariance of u with each of the circle's parameters, and its own variance."""
    uu, up, uk, pp, pk, kk = circle
    offset = uu * point.by_offset + up * point.along + uk * point.by_curvature
    turn = up * point.by_offset + pp * point.along + pk * point.by_curvature
    bend = uk * point.by_offset + pk * point.along + kk * point.by_curvature
    return offset, turn, bend, offset * point.by_offset + turn * point.along + bend * point.by_curvature


@inlined
def variances(helix: Helix, point: Residual) -> tuple[float, float]:
    """Return those of u and w, without the point's own errors."""
    ww, wt, tt = helix.rise
    return _gains(helix.circle, point)[3], ww + point.along * (2 * wt + point.along * tt)


@inlined
def with_circle_update(helix: Helix, point: Residual, error: float) -> Helix:
    """Return the helix that also knows u, to a variance of `error`."""
    offset, turn, bend, variance = _gains(helix.circle, point)
    weight = 1 / (variance + error)
    pull = point.u * weight
    uu, up, uk, pp, pk, kk = helix.circle
    circle = Circle(
        uu - offset * offset * weight,
        up - offset * turn * weight,
        uk - offset * bend * weight,
        pp - turn * turn * weight,
        pk - turn * bend * weight,
        kk - bend * bend * weight,
    )
    angle = turn * pull
    norm = 1 / math.sqrt(1 + angle * angle)
    return Helix(
        helix.x - helix.sin * offset * pull,
        helix.y + helix.cos * offset * pull,
        helix.z,
        (helix.cos - helix.sin * angle) * norm,
        (helix.sin + helix.cos * angle) * norm,
        helix.curvature + bend * pull,
        helix.slope,
        circle,
        helix.rise,
    )


@inlined
def with_rise_update(helix: Helix, point: Residual, error: float) -> Helix:
    """Return the helix that also knows w, to a variance of `error`."""
    ww, wt, tt = helix.rise
    height = ww + point.along * wt
    tilt = wt + point.along * tt
    weight = 1 / (height + point.along * tilt + error)
    rise = Rise(ww - height * height * weight, wt - height * tilt * weight, tt - tilt * tilt * weight)
    z = helix.z + height * point.w * weight
    slope = helix.slope + tilt * point.w * weight
    return Helix(helix.x, helix.y, z, helix.cos, helix.sin, helix.curvature, slope, helix.circle, rise)


@inlined
def loosened(helix: Helix, factor: float) -> Helix:
    """Return the helix with its variances times `factor`, as the start of a fit in the other direction."""
    uu, _, _, pp, _, kk = helix.circle
    circle = Circle(factor * uu, 0.0, 0.0, factor * pp, 0.0, factor * kk)
    rise = Rise(factor * helix.rise.ww, 0.0, factor * helix.rise.tt)
    return with_errors(helix, circle, rise)


@inlined
def hit_errors(helix: Helix, layer: int) -> tuple[float, float]:
    """Return the variances of u and w that a layer's resolution gives. The helix is at that layer."""
    across = LAYERS[layer].across ** 2
    along = LAYERS[layer].along ** 2
    tilted = (helix.y * helix.cos - helix.x * helix.sin) ** 2 / (helix.x**2 + helix.y**2)
    if layer < BARRELS:
        return across, along + across * tilted * helix.slope**2
    return across + along * tilted, along * helix.slope**2
