"""What the registers hold under a run's conditions."""

from typing import Any

import numpy as np

from trackfpga.config.online import Cuts
from trackfpga.core.errors import InputError
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.field import KICK_PER_TESLA_CM, Dipole
from trackfpga.detectors.panda.geometry import LAYER, PITCH
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER, kick_on_axis
from trackfpga.detectors.panda.readout import LIGHT_SPEED, SIGNAL_SPEED, WALL, Drift
from trackfpga.methods.online.layout import (
    COLUMN_BITS,
    CYCLE_NS,
    DEPTH_UNIT,
    DOUBLE_Z,
    EARLY_TICKS,
    FINE,
    TICK_NS,
    TUBE_BITS,
)
from trackfpga.methods.online.optics import REFERENCE_BEAM
from trackfpga.methods.online.registers import BUSY, NO_RADIUS, RADIUS_CODES, REGISTERS
from trackfpga.methods.online.stages.seeds import GAP_STEP_BITS, LEAST_GAP
from trackfpga.methods.online.stages.tracker import SCALE_FRACTION

EARLY_NS = EARLY_TICKS * TICK_NS
LATE_NS = 10.0
"""A hit may come so long after the longest drift time."""
LONGEST_DRIFT_NS = 256 - EARLY_NS - LATE_NS
SPARE_CYCLES = 1
HARMLESS_SPREAD_NS = 80
"""With more, a tube may fire again before its hit is looked up."""


def tube_delays(setup: Setup) -> np.ndarray:
    """Return, by tube, the ticks from a collision to a hit at the wire.

    Most tracks pass near the beam: in the middle of a long tube, and at the far end of a short one.
    """
    tubes = geometry.tubes()
    along_wire = tubes.half_length * np.where(tubes.kind == "full", 1, 1.5) / SIGNAL_SPEED
    delay = np.hypot(tubes.x, tubes.z) / LIGHT_SPEED + along_wire + setup.time_offsets
    return np.floor(delay.to_numpy() / TICK_NS).astype(np.int64).clip(-2048, 2047)


def tube_places() -> tuple[np.ndarray, np.ndarray]:
    """Return each tube's layer and its number within that, both from 0."""
    layer = geometry.tubes().layer_id.to_numpy() - 1
    return layer, geometry.tubes().tube_id.to_numpy() - LAYER.first_tube[layer]


def offset_spread(setup: Setup) -> float:
    """Return the range of nearly all time offsets, in ns. Every seed waits that much longer."""
    live_offsets = np.append(setup.time_offsets[~setup.dead], np.median(setup.time_offsets))
    return float(np.ptp(np.quantile(live_offsets, [0.02, 0.98])))


def condition_values(setup: Setup) -> dict[str, Any]:
    """Return the registers that follow from the conditions, by name."""
    drift = setup.drift
    spread = offset_spread(setup)
    wait = int(np.ceil((drift.longest + spread) / CYCLE_NS)) + SPARE_CYCLES
    if drift.longest > LONGEST_DRIFT_NS or wait > REGISTERS["drift_cycles"].high:
        raise InputError(
            f"The longest drift time is {drift.longest:.0f} ns, and the offsets spread over {spread:.0f}. "
            f"The online tracker takes {LONGEST_DRIFT_NS:.0f} ns of drift, and 500 of both. Use panda-fts."
        )
    planes = setup.planes[PLANE_OF_LAYER]
    outer_ns_per_cm = (drift.longest - drift.time_at(np.array(WALL / 4))) / (0.75 * WALL)
    return {
        "drift_cycles": wait,
        "drift_gain": round(32 * outer_ns_per_cm * FINE / TICK_NS),
        "field_scale": _field_scale(setup),
        "origins": np.rint((planes["first_x"] / planes["spacing"] + 0.5) * 2**COLUMN_BITS),
        "depths": np.rint((planes["z"] - DOUBLE_Z.repeat(2)) / DEPTH_UNIT),
        "radius_code": _radii(drift, CYCLE_NS * np.arange(64), PITCH / 2 / RADIUS_CODES, BUSY, RADIUS_CODES),
        "radius": _radii(drift, np.arange(256) + TICK_NS / 2, FINE, NO_RADIUS, NO_RADIUS),
        "pairs": _pairs(drift),
        "tubes": _tubes(setup),
    }


def cut_values(cuts: Cuts) -> dict[str, Any]:
    return cuts.model_dump() | {"gates": np.rint(np.array(cuts.gates) / FINE)}


def _field_scale(setup: Setup) -> int:
    z = np.arange(setup.planes.z[0], setup.planes.z[-1]) + 0.5
    reference = KICK_PER_TESLA_CM * Dipole().at_setting(REFERENCE_BEAM).on_axis(z).sum()
    kick = kick_on_axis(setup.planes)[-1]
    if kick * REGISTERS["field_scale"].high < reference * 2**SCALE_FRACTION:
        raise InputError("The field is too weak for the online tracker. Check `conditions.field_map`.")
    return round(reference / kick * 2**SCALE_FRACTION)


def _radii(drift: Drift, times: np.ndarray, unit: float, none: int, count: int) -> np.ndarray:
    """`times` count from `EARLY_NS` before t0."""
    radii = np.floor(drift.radius_at(times - EARLY_NS) / unit).clip(0, count - 1)
    return np.where(times - EARLY_NS > drift.longest + LATE_NS, none, radii)


def _pairs(drift: Drift) -> np.ndarray:
    """A track between two wires has radii that add up to their gap, and one beside both has that difference.

    An entry is 0 if neither can be. Else it has the first hit's drift time in ticks, from `EARLY_NS` before
    t0, and above that its radius, which is positive towards the other wire.
    """
    gap = (LEAST_GAP + (np.arange(32)[:, None, None] + 0.5) * 2**GAP_STEP_BITS) * FINE
    delay = (np.arange(64)[:, None] + 0.5) * CYCLE_NS
    radius = np.arange(-100, 100) * FINE
    first = drift.time_at(np.abs(radius))
    miss = np.abs(drift.time_at(np.abs(gap - radius)) - first - delay)
    miss = np.where(np.abs(gap - radius) < WALL + 0.02, miss, np.inf)
    best = miss.argmin(axis=-1)
    ticks = np.rint(first[best] / TICK_NS).astype(np.int64) + EARLY_TICKS
    entries = ticks | (np.rint(radius[best] / FINE).astype(np.int64) & 0xFF) << 8
    return np.where((miss.min(axis=-1) < 2 * CYCLE_NS) & (ticks < 256), entries, 0)


def _tubes(setup: Setup) -> np.ndarray:
    tubes = geometry.tubes()
    flags = (tubes.kind != "full") * 1 + (tubes.kind == "down") * 2 + ~setup.dead * 4
    entries = np.zeros((geometry.LAYERS, 1 << TUBE_BITS), np.int64)
    entries[tube_places()] = tubes.column + (flags.to_numpy() << 9) + ((tube_delays(setup) & 0xFFF) << 12)
    return entries
