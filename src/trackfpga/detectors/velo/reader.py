"""Read a VELO event from JSON, in the layout of today or in the older one, which has all under `event`."""

import zlib
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    TypeAdapter,
    ValidationError,
    WrapValidator,
)
from pydantic_core import from_json

from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.files import open_unpacked
from trackfpga.detectors.velo import geometry as velo

ELECTRON = 11
Index = Annotated[int, Field(ge=0, lt=2**31)]
HitId = Annotated[int, Field(ge=0, lt=2**63)]
MEND = "Mend the JSON, or copy it again."


class _Truth(BaseModel):
    description: list[str]
    particles: list[list[Any]]


def _or_none(value: Any, validate: Callable[[Any], Any]) -> Any:
    """No track is made of times, so bad ones cost no event."""
    try:
        return validate(value)
    except ValidationError:
        return None


class _Hits(BaseModel):
    x: list[FiniteFloat]
    y: list[FiniteFloat]
    z: list[FiniteFloat]
    module_prefix_sum: list[Index]
    t: Annotated[list[FiniteFloat] | None, WrapValidator(_or_none)] = None

    def table(self, path: Path) -> dict[str, np.ndarray]:
        count = _common_length(path, x=self.x, y=self.y, z=self.z)
        starts = np.array(self.module_prefix_sum, np.int64)
        if len(starts) != velo.MODULES + 1 or starts[0] or starts[-1] != count or (np.diff(starts) < 0).any():
            raise InputError(
                f"{path}: module_prefix_sum must be {velo.MODULES + 1} numbers that rise from 0 to the "
                f"number of hits, {count}. Give each module's first hit, and then the total."
            )
        times = {"t": np.array(self.t)} if self.t and len(self.t) == count else {}
        return _columns(np.arange(count), self.x, self.y, self.z, np.diff(starts)) | times


def _either(name: str) -> Any:
    """The oldest files call a module a sensor."""
    return Field(validation_alias=AliasChoices(f"module_{name}", f"sensor_{name}"))


class _OlderHits(BaseModel):
    hit_id: list[HitId]
    hit_x: list[FiniteFloat]
    hit_y: list[FiniteFloat]
    hit_z: list[FiniteFloat]
    starts: list[Index] = _either("hits_starting_index")
    counts: list[Index] = _either("number_of_hits")


class _OlderEvent(BaseModel):
    event: _OlderHits

    def table(self, path: Path) -> dict[str, np.ndarray]:
        own = self.event
        count = _common_length(path, hit_id=own.hit_id, hit_x=own.hit_x, hit_y=own.hit_y, hit_z=own.hit_z)
        counts = np.array(own.counts, np.int64)
        whole = len(counts) == len(own.starts) == velo.MODULES and counts.sum() == count
        if not whole or (own.starts != counts.cumsum() - counts)[counts > 0].any():
            raise InputError(
                f"{path}: module_hits_starting_index and module_number_of_hits must be {velo.MODULES} "
                f"numbers each, which share out the {count} hits in order. Correct them."
            )
        ids = pd.Index(own.hit_id, dtype=np.int64)
        if ids.has_duplicates:
            raise InputError(f"{path}: hit_id {ids[ids.duplicated()][0]} repeats. Give each hit its own.")
        columns = _columns(ids.to_numpy(), own.hit_x, own.hit_y, own.hit_z, counts)
        order = ids.argsort()
        return {name: values[order] for name, values in columns.items()}


class _WithTruth(BaseModel):
    montecarlo: Annotated[_Truth | None, BeforeValidator(lambda truth: truth or None)] = None


class _Particle(BaseModel):
    hits: list[HitId] = Field(validation_alias=AliasChoices("hits", "mcp_hits"))
    pid: int = Field(0, validation_alias=AliasChoices("pid", "mcp_id"))
    sought: bool = Field(True, validation_alias=AliasChoices("hasVelo", "mcp_isvelo"))
    long: bool = Field(False, validation_alias=AliasChoices("isLong", "mcp_islong"))


_PARTICLES = TypeAdapter(list[_Particle])


def read_velo_event(path: Path, event_id: int, with_truth: bool) -> pd.DataFrame:
    """Return `event_id, hit_id, x, y, z, module`, and with truth `particle_id, kind, other_particles`."""
    content = _parsed(path)
    older = "event" in content and "x" not in content
    with _placing_faults(path):
        columns = (_OlderEvent if older else _Hits).model_validate(content).table(path)
        truth = _WithTruth.model_validate(content).montecarlo if with_truth else None
    if truth:
        rows = [dict(zip(truth.description, row, strict=False)) for row in truth.particles]
        with _placing_faults(path, " of montecarlo.particles"):
            columns |= _owner_columns(_PARTICLES.validate_python(rows), columns["hit_id"], path)
    return pd.DataFrame({"event_id": np.full(len(columns["x"]), event_id)} | columns, copy=False)


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with open_unpacked(path) as file:
            text = limits.read_at_most(file, limits.EVENT_FILE_BYTES, path, "an event").decode("utf-8-sig")
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{path} is cut short, or is not UTF-8 JSON ({error}). Copy it again.") from error
    try:
        content = from_json(text)
    except ValueError as error:
        raise InputError(f"{path}: Invalid JSON: {error}. {MEND}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: Input should be an object. {MEND}")
    return content


@contextmanager
def _placing_faults(path: Path, within: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path}, at {place}{within}: {fault['msg']}. {MEND}") from error


def _common_length(path: Path, **lists: Sized) -> int:
    *counts, last_count = map(len, lists.values())
    if set(counts) != {last_count}:
        *names, last = lists
        raise InputError(
            f"{path}: {', '.join(names)} and {last} have {', '.join(map(str, counts))} and {last_count} "
            "entries. Give one of each for every hit."
        )
    return last_count


def _columns(
    hit_id: np.ndarray, x: list[float], y: list[float], z: list[float], counts: np.ndarray
) -> dict[str, np.ndarray]:
    positions = {name: np.array(own, np.float64) for name, own in zip("xyz", (x, y, z), strict=True)}
    return {"hit_id": hit_id} | positions | {"module": np.repeat(np.arange(velo.MODULES), counts)}


def _owner_columns(particles: list[_Particle], hit_id: np.ndarray, path: Path) -> dict[str, Any]:
    count = len(hit_id)
    named = np.array([hit for particle in particles for hit in set(particle.hits)], np.int64)
    hit = pd.Index(hit_id).get_indexer(pd.Index(named))
    if (hit < 0).any():
        raise InputError(
            f"{path}: montecarlo names hit {named[hit < 0].max()}, which the event lacks. Correct it."
        )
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
