"""Read a VELO event from JSON."""

import zlib
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, TypeAdapter, ValidationError

from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.files import open_unpacked
from trackfpga.detectors.velo import geometry as velo

ELECTRON = 11
Index = Annotated[int, Field(ge=0, lt=2**31)]


class _Truth(BaseModel):
    description: list[str]
    particles: list[list[Any]]


class _Hits(BaseModel):
    x: list[FiniteFloat]
    y: list[FiniteFloat]
    z: list[FiniteFloat]
    module_prefix_sum: list[Index]


class _Event(_Hits):
    montecarlo: Annotated[_Truth | None, BeforeValidator(lambda truth: truth or None)] = None


class _Particle(BaseModel):
    hits: list[Index]
    pid: int = 0
    sought: bool = Field(True, alias="hasVelo")
    long: bool = Field(False, alias="isLong")


_PARTICLES = TypeAdapter(list[_Particle])


def read_velo_event(path: Path, event_id: int, with_truth: bool) -> pd.DataFrame:
    """Return `event_id, hit_id, x, y, z, module`, and with truth `particle_id, kind, other_particles`."""
    try:
        with open_unpacked(path) as file:
            content = limits.read_at_most(file, limits.EVENT_FILE_BYTES, path, "an event")
        event = (_Event if with_truth else _Hits).model_validate_json(content.decode("utf-8-sig"))
        truth = event.montecarlo if isinstance(event, _Event) else None
        particles = (
            None
            if truth is None
            else _PARTICLES.validate_python(
                [dict(zip(truth.description, row, strict=False)) for row in truth.particles]
            )
        )
    except ValidationError as error:
        fault = error.errors()[0]
        place = f", at {'.'.join(map(str, fault['loc']))}" * bool(fault["loc"])
        place += " of montecarlo.particles" * (error.title not in (_Event.__name__, _Hits.__name__))
        raise InputError(f"{path}{place}: {fault['msg']}. Mend the JSON, or copy it again.") from error
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{path} is cut short, or is not UTF-8 JSON ({error}). Copy it again.") from error
    count = len(event.x)
    starts = np.array(event.module_prefix_sum, np.int64)
    if not count == len(event.y) == len(event.z):
        raise InputError(
            f"{path}: x, y and z have {count}, {len(event.y)} and {len(event.z)} entries. "
            "Give one of each for every hit."
        )
    if len(starts) != velo.MODULES + 1 or starts[0] or starts[-1] != count or (np.diff(starts) < 0).any():
        raise InputError(
            f"{path}: module_prefix_sum must be {velo.MODULES + 1} numbers that rise from 0 to the number of "
            f"hits, {count}. Give each module's first hit, and then the total."
        )
    columns = {name: np.array(getattr(event, name), np.float64) for name in "xyz"}
    columns |= {"module": np.repeat(np.arange(velo.MODULES), np.diff(starts))}
    owned = {} if particles is None else _owner_columns(particles, count, path)
    return pd.DataFrame(
        {"event_id": np.full(count, event_id), "hit_id": np.arange(count)} | columns | owned, copy=False
    )


def _owner_columns(particles: list[_Particle], count: int, path: Path) -> dict[str, Any]:
    hit = np.array([hit for particle in particles for hit in set(particle.hits)], np.int64)
    if (hit >= count).any():
        raise InputError(f"{path}: montecarlo names hit {hit.max()}, but there are {count}. Correct it.")
    owner = np.repeat(np.arange(len(particles)), [len(set(particle.hits)) for particle in particles])
    kinds = [(abs(own.pid) != ELECTRON) * (velo.LONG if own.long else own.sought) for own in particles]
    particle_id = np.full(count, -1)
    others = np.full(count, "", object)
    owned, first = np.unique(hit, return_index=True)
    particle_id[owned] = owner[first]
    for place in np.flatnonzero(particle_id[hit] != owner):
        others[hit[place]] = f"{others[hit[place]]} {owner[place]}:{kinds[owner[place]]}".lstrip()
    kind = np.array([*kinds, velo.NOT_SOUGHT])[particle_id]
    return {"particle_id": particle_id, "kind": kind, "other_particles": others}


def owners(hits: pd.DataFrame) -> pd.DataFrame:
    """Return `row, event_id, particle_id, kind` for each particle of each hit.

    `row` is the hit's position.
    """
    table = hits.reindex(columns=["event_id", "particle_id", "kind"], fill_value=velo.SOUGHT)
    table = table.reset_index(drop=True).rename_axis("row").reset_index()
    if "other_particles" in hits:
        text = pd.Series(hits.other_particles.to_numpy(), dtype="string").fillna("")
        more = text[text != ""].str.extractall(r"(?P<particle_id>\d+):(?P<kind>\d)").astype(np.int64)
        rows = table.iloc[more.index.get_level_values(0)]
        table = pd.concat([table, rows.assign(**{name: more[name].to_numpy() for name in more})])
    return table[table.particle_id >= 0].reset_index(drop=True)
