"""A finished model: all that scoring, tracking and conversion need, and how it is stored."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from trackfpga.config import Design, override
from trackfpga.config.section import is_under
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json, to_json, write_json
from trackfpga.core.graphs import Capacity, Graphs, Scaling
from trackfpga.core.lazy import resolved
from trackfpga.detectors import Detector, detector_of
from trackfpga.detectors.detector import GraphBuilder
from trackfpga.nn.experience import Experience
from trackfpga.nn.fixed import FixedClassifier, FixedModel
from trackfpga.nn.stored import LazyNetwork, StoredNetwork, WithoutTorch, weights_of

if TYPE_CHECKING:
    from trackfpga.nn.learner import Learner

Fixed = TypeVar("Fixed", bound=FixedModel)

SHIPPED = Path(__file__).parent / "shipped"


@dataclass(frozen=True)
class Segment:
    """The network of one segment, in floats and in fixed point."""

    network: Any = LazyNetwork()  # noqa: RUF009
    """A `Learner`. That of a loaded model is made when it is first asked for."""
    scaling: Scaling = field()  # type: ignore[misc]  # nor has `network` a default
    balanced_threshold: float = 0.5
    """The score at which purity equals efficiency on the validation events."""
    integers: FixedModel | None = None

    def scores(self, graphs: Graphs) -> np.ndarray:
        """Return the probability that each edge is true, in floating point."""
        return vars(self)["network"].scores(graphs, self.scaling)

    def weights(self) -> dict[str, np.ndarray]:
        """Return the float network's state dict, for which a loaded model needs no torch."""
        network = vars(self)["network"]
        return network.weights() if isinstance(network, StoredNetwork) else weights_of(network)

    def fixed(self, kind: type[Fixed]) -> Fixed:
        if not isinstance(self.integers, kind):
            raise InputError(
                "This model has no fixed-point weights. "
                "Use the back end torch, or train it with `quantization.bits`."
            )
        return self.integers

    def save(self, folder: Path, number: int) -> dict[str, Any]:
        """Write the float weights, and return the rest for a JSON file."""
        weights, rest = self.stored()
        (folder / f"segment{number}.safetensors").write_bytes(weights)
        return rest

    def stored(self) -> tuple[bytes, dict[str, Any]]:
        from safetensors.torch import save

        weights = save(self.network.state_dict())
        return weights, {
            "network": {"kind": self.network.kind, "shape": self.network.shape.model_dump()},
            "weights_sha256": hashlib.sha256(weights).hexdigest(),
            "scaling": self.scaling.model_dump(),
            "balanced_threshold": self.balanced_threshold,
            "fixed": self.integers and self.integers.model_dump(),
        }

    @classmethod
    def load(cls, folder: Path, number: int | str, stored: Mapping[str, Any], method: "ModelRules") -> Self:
        path = folder / f"segment{int(number)}.safetensors"
        weights = path.read_bytes()
        if hashlib.sha256(weights).hexdigest() != stored["weights_sha256"]:
            raise ValueError(f"{path.name} has changed")
        shape = stored["network"]["shape"]
        logits = method.without_torch(shape)
        lazy = StoredNetwork(partial(method.load_network, shape), weights, logits)
        network = lazy if logits else lazy.module()
        integers = stored["fixed"] and method.fixed_kind.model_validate(stored["fixed"])
        return cls(network, Scaling.model_validate(stored["scaling"]), stored["balanced_threshold"], integers)


class ModelRules(GraphBuilder):
    """The part of a `Method` that a finished model relies on."""

    fixed_kind: type[FixedModel]
    """The class of its fixed-point model."""

    def load_network(self, shape: Mapping[str, Any]) -> "Learner":
        """Return an untrained network of a stored shape."""
        raise NotImplementedError

    def without_torch(self, shape: Mapping[str, Any]) -> WithoutTorch | None:
        """Return what gives the logits of a stored shape from its weights alone, if anything does."""
        return None

    def threshold(self, design: Design, segment: Segment) -> float:
        """Return the lowest score that passes."""
        return design.tracking.threshold or segment.balanced_threshold


def _rules_of(design: Design) -> ModelRules:
    return resolved(design.spec.method)()


def builder_of(design: Design) -> GraphBuilder:
    """Return what builds a design's graphs."""
    detector = detector_of(design)
    return detector if design.method in detector.methods else _rules_of(design)


@dataclass(frozen=True)
class Model:
    """A finished model: its config keys in `design`, and the trained network of each of its `segments`.

    Example:
        >>> model.with_settings({"tracking.threshold": 0.3}).threshold(segment=1)
        0.3
    """

    design: Design
    segments: dict[int, Segment]
    rule_capacity: Capacity
    """What the size rule gave on the training graphs."""
    experience: Experience = field(default_factory=Experience)
    """What it remembers of its training. A model that was made otherwise remembers nothing."""

    @property
    def detector(self) -> Detector:
        return detector_of(self.design)

    @property
    def capacity(self) -> Capacity:
        hardware = self.design.hardware
        return Capacity(
            hardware.max_nodes or self.rule_capacity.nodes, hardware.max_edges or self.rule_capacity.edges
        )

    def fixed(self, kind: type[Fixed]) -> Fixed:
        """Return the fixed-point model, where there is just one segment."""
        return self.segments[0].fixed(kind)

    def threshold(self, segment: int) -> float:
        """Return the lowest score that passes."""
        return _rules_of(self.design).threshold(self.design, self.segments[segment])

    def require_reachable(self) -> None:
        """Refuse a threshold that no integer logit reaches, since nothing would pass."""
        for number, segment in self.segments.items():
            if not isinstance(fixed := segment.integers, FixedClassifier):
                continue
            highest = fixed.to_scores(np.array(fixed.logit.high))
            if highest < self.threshold(number):
                raise InputError(
                    f"The threshold is {self.threshold(number):.12g}, "
                    "but the fixed-point model's highest score is "
                    f"{highest:.12g}. Lower it, or quantize with more bits."
                )

    def graphs(self, hits: pd.DataFrame) -> dict[int, Graphs]:
        """Build the graphs of `hits`, as in training."""
        return builder_of(self.design).graphs(self.detector.labelled(hits), self.design)

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """Return the model with other settings that need no training, such as `hardware.lanes`."""
        adjustable = (*self.design.spec.adjustable, "hardware")
        for key in changes:
            # For a key that the method does not read, the config's own refusal says more.
            if not is_under(key, (*adjustable, *self.design.unread_keys)) or key == "hardware.size_rule":
                raise InputError(
                    f"`{key}` cannot be set on a trained model. Set it in a config and train again, "
                    f"or set a key under one of: {', '.join(adjustable)}."
                )
        return replace(self, design=override(self.design, changes))

    def save(self, folder: str | Path) -> None:
        """Write the model into a folder, which then serves as `--model`."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        segments = {number: segment.save(folder, number) for number, segment in self.segments.items()}
        design = self.design.in_effect()
        for key, path in self.design.conditions.tables.items():  # so that the model stands alone
            design["conditions"][key] = copy = f"{key}/{path.name}"
            if (folder / copy).resolve() != path.resolve():
                (folder / key).mkdir(exist_ok=True)
                shutil.copyfile(path, folder / copy)
        content = {"design": design, "rule_capacity": self.rule_capacity, "segments": segments}
        content["experience"] = self.experience.model_dump()
        write_json(folder / "model.json", content | {"sha256": _digest(content)})


def store_experience(folder: Path, experience: Experience) -> None:
    """Replace that of a stored model, and leave all else as it was written."""
    content = read_json(folder / "model.json") | {"experience": experience.model_dump()}
    del content["sha256"]
    write_json(folder / "model.json", content | {"sha256": _digest(content)})


def _digest(content: Any) -> str:
    return hashlib.sha256(to_json(content).encode()).hexdigest()


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.json"))


def model_folder(name: str | Path) -> Path:
    places = [SHIPPED / name] if name in shipped_models() else [Path(name, "model"), Path(name)]
    folder = next((place for place in places if (place / "model.json").is_file()), None)
    if folder is None:
        raise InputError(
            f"{name} is neither a shipped model ({', '.join(shipped_models())}) nor a run folder with a "
            "model. Correct the name, or run `trackfpga train` first."
        )
    return folder


def load_model(name: str | Path) -> Model:
    """Load the shipped model that is called `name`, or the model of the run folder at that path.

    Example:
        >>> list(load_model("panda-thesis").segments)
        [1, 2, 3]
    """
    folder = model_folder(name)
    stored = read_json(folder / "model.json")
    try:
        if stored.pop("sha256") != _digest(stored):
            raise ValueError("model.json has changed")
        design = Design.model_validate(stored["design"])
        copies = {
            f"conditions.{key}": folder.resolve() / path for key, path in design.conditions.tables.items()
        }
        design = override(design, copies)
        rules = _rules_of(design)
        segments = {int(n): Segment.load(folder, n, own, rules) for n, own in stored["segments"].items()}
        experience = Experience.model_validate(stored.get("experience", {}))
        return Model(design, segments, Capacity(*stored["rule_capacity"]), experience)
    except (
        OSError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        SafetensorError,
    ) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"The model in {folder} is damaged ({cause}). Run `trackfpga train` again."
        ) from error
