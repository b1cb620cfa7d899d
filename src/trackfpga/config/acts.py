"""The config keys of a geometry that comes as files of ACTS."""

from typing import Literal, NamedTuple

from pydantic import Field

from trackfpga.config.section import Section

Shape = Literal["cylinder", "x", "y", "z"]
"""Around the z axis, or flat across an axis."""


class Layer(NamedTuple):
    volume_id: int
    layer_id: int
    shape: Shape
    low: float
    high: float
    """Its hits' radius, or their place along its axis, mm."""
    z_error: float = 1.0
    """How far they usually lie from their helices along z, mm. The fit weighs them by it."""


class Link(NamedTuple):
    """Particles go from one layer to another, or to a second module of the same one."""

    sender: int
    receiver: int
    """Places in `layers`."""
    low: tuple[float, float, float, float, float]
    high: tuple[float, float, float, float, float]
    """The window of each quantity of a pair of hits."""
    kink: tuple[float, float]
    """The usual change of `bend` and of `rise` from such a pair to the next."""


class Geometry(NamedTuple):
    frame: Shape
    """Tracks leave the z axis, or they cross planes along an axis."""
    source: float
    """Where along that axis the beam is narrowest, mm."""
    layers: tuple[Layer, ...]
    links: tuple[Link, ...]
    max_kink: float
    borders: tuple[tuple[float, ...], ...]
    """Between sectors: in phi and eta, or in the two coordinates of a plane."""
    field: float | None
    """Along z, T; None if the training files had no momenta."""


class Acts(Section):
    """How the layers, and the pairs of hits that become edges, are learned from ACTS's files."""

    min_pt: float = Field(0.0, ge=0)
    """Learn from the particles above this true pT, GeV/c. Raise it for busy events; it removes no hit."""
    kept: float = Field(0.998, gt=0.5, le=1)
    """The share of those particles' pairs of hits that each cut keeps."""
    sector_hits: int = Field(128, ge=8)
    """A busy event is cut into sectors of about so many hits, and each is one graph."""
    field: float | None = None
    """Along z, T, for `--parameters`; 0 gives lines. Null takes the one that the training tracks show."""
    geometry: Geometry | None = None
    """What was learned. Training fills it in, and the model keeps it."""
