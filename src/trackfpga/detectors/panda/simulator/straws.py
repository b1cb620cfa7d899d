"""What the straws record: the tubes that fire, their isochrones, and noise."""

import numpy as np
import pandas as pd

from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.pandaroot import NOISE
from trackfpga.detectors.panda.simulator.particles import Particles

MAX_REACH = 5
"""A grazing particle fires the tubes up to this many columns from where it crosses the layer."""


def fire_tubes(crossings: Particles, setup: Setup, rng: np.random.Generator) -> pd.DataFrame:
    """Return a row for each tube whose gas a particle enters, in the order of the crossings."""
    planes = setup.planes
    at = crossings[np.flatnonzero(planes.layer_id[crossings.plane])]
    layer_id = planes.layer_id[at.plane]
    dxdy = geometry.LAYER.dxdy[layer_id - 1]
    position = (planes.first_x[at.plane] - at.x + dxdy * at.y) / planes.spacing[at.plane]
    slope = (at.px - dxdy * at.py) / at.pz
    distance_per_column = geometry.LAYER.spacing[layer_id - 1] / np.sqrt(1 + dxdy**2 + slope**2)
    reach = np.minimum(geometry.GAS_RADIUS / distance_per_column, MAX_REACH)

    first = np.ceil(position - reach).astype(int)
    counts = np.floor(position + reach).astype(int) - first + 1
    row = np.repeat(np.arange(len(at)), counts)
    nth = np.arange(len(row)) - (np.cumsum(counts) - counts)[row]
    # Columns count towards -x, and a particle meets the tubes in the order of its flight.
    column = first[row] + np.where(at.px[row] > 0, counts[row] - 1 - nth, nth)
    tube_id = geometry.tube_at(layer_id[row], column, (at.y - planes.centre_y[at.plane])[row])

    in_tube = np.flatnonzero(tube_id)
    row, column = row[in_tube], column[in_tube]
    radius = np.abs(position[row] - column) * distance_per_column[row]
    measured = radius + setup.isochrone_error(radius) * rng.standard_normal(len(row))
    return pd.DataFrame(
        {
            "event_id": at.event_id[row],
            "tube_id": tube_id[in_tube],
            "iso": geometry.GAS_RADIUS
            - np.abs(geometry.GAS_RADIUS - np.abs(measured)),  # Folded into the gas.
            "particle_id": at.particle_id[row],
            "pz": at.pz[row],
            "px": at.px[row],
            "py": at.py[row],
            "charge": at.charge[row],
            "pdg": at.pdg[row],
            "true_x": at.x[row],
            "true_y": at.y[row],
            "flight_time": at.time[row],
        },
        copy=False,
    )


def add_noise(fired: pd.DataFrame, ratio: float, rng: np.random.Generator) -> pd.DataFrame:
    """Add a mean of `ratio` noise hits for each hit, in its event, uniform over the tubes and in radius."""
    event_id = np.repeat(fired.event_id.to_numpy(), rng.poisson(ratio, len(fired)))
    noise = pd.DataFrame(
        {
            "event_id": event_id,
            "tube_id": rng.integers(1, len(geometry.tubes()), len(event_id), endpoint=True),
            "iso": rng.uniform(0, geometry.GAS_RADIUS, len(event_id)),
            "particle_id": NOISE,
        }
    )
    return pd.concat([fired, noise.reindex(columns=fired.columns, fill_value=0)], ignore_index=True)
