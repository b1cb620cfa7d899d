"""A finished model: all that scoring, tracking and conversion need, and how it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from trackfpga.config import Design, override
from trackfpga.errors import InputError
from trackfpga.files import read_json, write_json
from trackfpga.graphs import Capacity, Graphs, Scaling, graphs_of
from trackfpga.models import EdgeClassifier, InteractionNetwork, LayeredNetwork
from trackfpga.quantize import FixedLayered, FixedModel

SHIPPED = Path(__file__).parent / "models" / "shipped"
ADJUSTABLE = ("filters", "tracking", "tracks", "hardware", "trigger.threshold")


@dataclass(frozen=True)
class Segment:
    """The network of one segment, in floats and in integers."""

    network: EdgeClassifier
    scaling: Scaling
    balanced_threshold: float
    """The score at which purity equals efficiency on the validation events."""
    integers: FixedModel | FixedLayered | None
    """None for whole tracks, unless `quantization.bits` was set."""

    @property
    def fixed(self) -> FixedModel:
        """The integers of an interaction network."""
        if not isinstance(self.integers, FixedModel):
            raise InputError("This model has no integer interaction network. Use one such as panda-thesis.")
        return self.integers


@dataclass(frozen=True)
class Model:
    design: Design
    segments: dict[int, Segment]
    rule_capacity: Capacity
    """What the size rule gave on the training graphs."""

    @property
    def capacity(self) -> Capacity:
        hardware = self.design.hardware
        return Capacity(
            hardware.max_nodes or self.rule_capacity.nodes, hardware.max_edges or self.rule_capacity.edges
        )

    @property
    def on_chip(self) -> bool:
        """Whether its firmware goes from hits to tracklets."""
        return self.design.finds == "chip-tracklets"

    @property
    def layered(self) -> FixedLayered:
        """The integers of such a model."""
        integers = self.segments[0].integers
        assert isinstance(integers, FixedLayered)
        return integers

    def threshold(self, segment: int) -> float:
        """Return the lowest score that passes."""
        if self.on_chip:
            return self.design.trigger.threshold
        return self.design.tracking.threshold or self.segments[segment].balanced_threshold

    def graphs(self, hits: pd.DataFrame) -> dict[int, Graphs]:
        """Build the graphs of `hits`, as in training."""
        return graphs_of(hits, self.design)

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Return the model with other settings that need no training, such as `hardware.lanes`."""
        for key in changes:
            if not {key, key.split(".")[0]} & set(ADJUSTABLE) or key == "hardware.size_rule":
                raise InputError(
                    f"`{key}` cannot be set on a trained model. Set it in a config and train again, "
                    f"or set a key under one of: {', '.join(ADJUSTABLE)}."
                )
        return replace(self, design=override(self.design, changes))

    def save(self, folder: Path) -> None:
        segments = {
            number: {
                "scaling": segment.scaling.model_dump(),
                "balanced_threshold": segment.balanced_threshold,
                "fixed": segment.integers and segment.integers.model_dump(),
            }
            for number, segment in self.segments.items()
        }
        design = self.design.in_effect()
        write_json(
            folder / "model.json",
            {"design": design, "rule_capacity": self.rule_capacity, "segments": segments},
        )
        for number, segment in self.segments.items():
            save_network(segment.network, folder, number)


def save_network(network: EdgeClassifier, folder: Path, segment: int) -> None:
    save_file(network.state_dict(), folder / f"segment{segment}.safetensors")


def load_segment(
    design: Design, folder: Path, number: int, stored: Mapping[str, Any], fixed: Mapping[str, Any] | None
) -> Segment:
    """Join a segment's weights in `folder` with what its JSON files hold."""
    scaling, weights = (
        Scaling.model_validate(stored["scaling"]),
        load_file(folder / f"segment{number}.safetensors"),
    )
    network: EdgeClassifier
    if on_chip := design.finds == "chip-tracklets":
        network = LayeredNetwork(design.trigger.frames, design.trigger.network)
        network.load_state_dict(weights)
    else:
        network = InteractionNetwork.from_weights(weights, scaling.sizes)
    integers = (FixedLayered if on_chip else FixedModel).model_validate(fixed) if fixed else None
    return Segment(network, scaling, stored["balanced_threshold"], integers)


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))


def load_model(name: str | Path) -> Model:
    """Load a shipped model by its name, or the model of a run folder."""
    places = [SHIPPED / name] if name in shipped_models() else [Path(name, "model"), Path(name)]
    folder = next((place for place in places if (place / "model.json").is_file()), None)
    if folder is None:
        raise InputError(
            f"{name} is neither a shipped model ({', '.join(shipped_models())}) nor a run folder with a "
            "model. Correct the name, or run `trackfpga train` first."
        )
    stored = read_json(folder / "model.json")
    try:
        design = Design.model_validate(stored["design"])
        segments = {
            int(number): load_segment(design, folder, number, segment, segment["fixed"])
            for number, segment in stored["segments"].items()
        }
        return Model(design, segments, Capacity(*stored["rule_capacity"]))
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"The model in {folder} is damaged ({cause}). Run `trackfpga train` again."
        ) from error
