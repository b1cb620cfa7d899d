"""The config keys of a network's shape, its training, and its quantization."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from trackfpga.config.interface import Frozen
from trackfpga.config.section import ONE_OR_MORE, Section

Units = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], ONE_OR_MORE, Field(max_length=8)]
Span = tuple[int, int]


def _typed(value: Any) -> Any:
    """A config's values are text until their key gives them a type, and a module's arguments have none."""
    if isinstance(value, dict):
        return {key: _typed(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_typed, value))
    if not isinstance(value, str):
        return value
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), value)


class Network(Section):
    """The interaction network, or a module of your own. Each segment gets its own."""

    width: int = Field(6, ge=1, le=256)
    """Units in each of a block's two hidden layers, unless the block's own key gives them."""
    latent: int | None = Field(None, ge=1, le=256)
    """Likewise the features of a message and of an updated node. Null keeps the inputs' numbers."""
    encoder_units: Units = ()
    """Units in each layer of the encoders that nodes and edges pass first. With none, there are none."""
    edge_units: Units = ()
    """Units in each layer of an edge block; the last is the message."""
    node_units: Units = ()
    """Likewise for a node block."""
    output_units: Units = ()
    """Hidden units of the decoder, before an edge's logit."""
    final_relu: bool = False
    """Whether the encoders and the edge and node blocks end in a ReLU too."""
    rounds: int = Field(1, ge=1, le=32)
    """Rounds of message passing, each with its own weights."""
    both_ways: bool = False
    """Whether a node also sums the edges that leave it."""
    scaling: Literal["fitted", "thesis", "identity"] = "fitted"
    """Input scaling: fitted to the training graphs, or none. `thesis` is x/20, z/100 and theta/0.1."""
    checkpoint: Path | None = None
    """Your own weights, to use in place of training: a state dict as .pt, .npz or .safetensors."""
    checkpoint_blocks: dict[
        Literal["node_encoder", "edge_encoder", "edge_block", "node_block", "output_block"], str
    ] = Field({})
    """The checkpoint's name for each block, where that is neither ours nor R1, O and R2."""
    module: str | None = None
    """The name of your own torch class in a `--plugin` file, to train in place of the interaction network."""
    arguments: Annotated[dict[str, Any], BeforeValidator(_typed)] = Field({})
    """Those of its constructor. Any called `node_features`, `edge_features` or `width` are filled in."""

    @model_validator(mode="after")
    def _keys_suit_the_module(self) -> Self:
        read = {"module", "arguments", "width", "scaling", "checkpoint"}
        if self.module and (others := self.model_dump(exclude=read, exclude_defaults=True)):
            raise ValueError(
                f"`{next(iter(others))}` has no effect with `module`, so give it under `arguments`"
            )
        if self.arguments and not self.module:
            raise ValueError("`arguments` needs `module`")
        return self


class Training(Section):
    """Adam, on the cross entropy of edges, triplets or classes, or the absolute error of parameters."""

    split: tuple[float, float, float] = (0.8, 0.1, 0.1)
    """Shares of the events for training, validation and test."""
    event_ranges: tuple[Span, Span, Span] | None = None
    """The first and last event_id of each of the three, in place of `split`. Simulated events ignore it."""
    max_events: int | None = Field(None, ge=1)
    """Train on at most this many graphs. Null takes the whole training share."""
    epochs: int = Field(40, ge=1)
    """Most passes over the training graphs."""
    patience: int = Field(10, ge=1)
    """Stop after this many epochs without a lower validation loss."""
    batch_size: int = Field(32, ge=1)
    """Graphs a step."""
    learning_rate: float = Field(0.01, gt=0)
    """Adam's first learning rate."""
    decay: float = Field(0.86, gt=0, le=1)
    """Factor on the learning rate, applied every `decay_every` epochs."""
    decay_every: int = Field(3, ge=1)
    """Epochs between decays."""
    warm_up: int = Field(0, ge=0)
    """Steps over which the learning rate first rises from nothing."""
    starts: int = Field(1, ge=1, le=64)
    """Random initialisations to try for a tenth of the epochs; the best one trains on."""
    device: str = "cpu"
    """The torch device to train on, such as `cuda` or `cuda:1`."""

    @model_validator(mode="after")
    def _split_sums_to_one(self) -> Self:
        if min(self.split) <= 0 or abs(sum(self.split) - 1) > 1e-6:
            raise ValueError("split must be three shares above 0 that add up to 1")
        ends = [end for span in sorted(self.event_ranges or ()) for end in (span[0], span[1] + 0.5)]
        if ends != sorted(ends):
            raise ValueError("event_ranges must be three pairs [first, last] that do not overlap")
        return self


class Aware(Section):
    """Quantization-aware training, after the widths are chosen. It also prunes."""

    epochs: int = Field(0, ge=0)
    """Passes over the training graphs. With none, the rounded weights stay."""
    learning_rate: float = Field(0.003, gt=0)
    """Adam's first learning rate. It falls to a thirtieth by the last epoch."""
    lut_price: float = Field(0.0, ge=0)
    """Cross entropy that 1,000 LUTs are worth: those of one edge lane, or of the whole trigger."""
    weight_digits: int | None = Field(None, ge=1, le=3)
    """Most powers of two that a weight is made of; each takes an adder. Null allows any integer."""


class Quantization(Section):
    """From floating point to fixed point."""

    skip: bool = False
    """Make no fixed-point model, for a network that only runs in floating point."""
    tolerance: float = Field(0.005, gt=0, lt=1)
    """Mean score difference from the float network that the calibrated widths may cause."""
    precision: str | None = Field(
        None, pattern=r"^ap_fixed< ?\d{1,2}, ?\d{1,2}(, ?AP_(TRN|RND)(, ?AP_(WRAP|SAT))?)? ?>$"
    )
    """One type for every tensor, such as `ap_fixed<16,8>` or `ap_fixed<12,6,AP_RND,AP_SAT>`."""
    bits: int | None = Field(None, ge=3, le=16)
    """One width for every tensor, each with its own point. With null, `kalman` has no fixed-point
    model, a transformer takes 8, and triplets 7."""
    max_auc_loss: float = Field(0.003, ge=0)
    """AUC that the fixed-point model may lose on the validation events, before there is a warning."""
    frozen: tuple[Frozen, ...] = ()
    """Each segment's input scaling and formats, so that a retrained model has the same ports. Copy it from
    `frozen.yaml` in the bundle of the model that it is to replace."""
    aware: Aware = Aware()

    @model_validator(mode="after")
    def _precision_fits(self) -> Self:
        if self.bits and self.precision:
            raise ValueError("give either precision or bits")
        if self.uniform_bits and not (
            2 <= self.uniform_bits[0] <= 24 and 1 <= self.uniform_bits[1] <= self.uniform_bits[0]
        ):
            raise ValueError("precision must be ap_fixed<W,I> with W from 2 to 24 and I from 1 to W")
        return self

    @property
    def uniform_bits(self) -> tuple[int, ...]:
        """W and I of `precision`; empty for calibrated widths."""
        return tuple(map(int, re.findall(r"\d+", self.precision or "")))
