"""The config keys that decide what a core looks like from outside."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from trackfpga.config.section import Section


def _matching(pattern: str, rule: str) -> AfterValidator:
    """Refuse other text with the rule in words, where pydantic would print the pattern."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


ApType = Annotated[
    str,
    _matching(
        r"ap_u?fixed< ?([1-9]|[12]\d|3[0-2]), ?-?\d{1,2}(, ?AP_(TRN|RND), ?AP_(WRAP|SAT))? ?>",
        "a format has at most 32 bits, and is written as `ap_fixed<8,3>` or `ap_ufixed<8,3,AP_RND,AP_SAT>`",
    ),
]
WeightType = Annotated[
    str,
    _matching(
        r"ap_fixed< ?([2-9]|[12]\d|3[0-2]), ?-?\d{1,2} ?>",
        "the weights' type has 2 to 32 bits and no modes, as in `ap_fixed<12,5>`",
    ),
]
Prefix = Annotated[
    str,
    Field(max_length=32),
    _matching(
        r"([a-z](_?[a-z0-9])*_?)?",
        "a prefix is a small letter, and then small letters, digits and single underscores, as in `fts_`",
    ),
]


class Interface(Section):
    """The ports and names of a core. None of them changes a score."""

    prefix: Prefix = ""
    """Put before the name of every module, as in `fts_`, so that two designs can share a chip."""
    id_bits: int = Field(32, ge=0, le=64)
    """Bits of the id or time stamp that comes in with an event and goes out with its results."""
    dma: bool = False
    """Make each stream a power of two wide and move its side band into `tdata`, as a DMA needs."""
    registers: bool = False
    """Add AXI4-Lite: the model's id, the threshold, counters. An `hls` core with arrays gets only ids."""
    weights: WeightType | None = None
    """Keep the weights of `rtl` in registers of this type, such as `ap_fixed<12,5>`, to load at run time."""

    @model_validator(mode="after")
    def _weights_have_a_bus(self) -> Self:
        if self.weights and not self.registers:
            raise ValueError("`weights` are loaded over the bus, so they need `registers: true`")
        return self


class Frozen(Section):
    """The scaling and the formats of one segment, as `frozen.yaml` in its bundle has them."""

    segment: int = Field(0, ge=0)
    node_centre: tuple[float, ...]
    node_unit: tuple[PositiveFloat, ...]
    edge_unit: tuple[PositiveFloat, ...]
    formats: dict[str, ApType]
    """By tensor: `nodes`, `edges`, `logit`, and any other."""

    @model_validator(mode="after")
    def _ports_are_settled(self) -> Self:
        if len(self.node_centre) != len(self.node_unit):
            raise ValueError("node_centre and node_unit must be equally long")
        if missing := [name for name in ("nodes", "edges", "logit") if name not in self.formats]:
            raise ValueError(f"`formats` lacks `{missing[0]}`")
        if self.formats["logit"].startswith("ap_ufixed"):
            raise ValueError("a logit must be signed")
        return self
