"""Named values in a pipeline that never stalls. Each is delayed to the stage that reads it."""

from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value

from trackfpga.hardware.rtl.blocks import register


def delayed(m: Module, name: str, value: Any, cycles: int) -> Any:
    """Return `value` so many cycles later, with its shape. It has no reset, and maps to shift registers."""
    if not cycles:
        return value
    bits = Value.cast(value)
    held = Signal(len(bits) * cycles, name=f"{name}_held", reset_less=True)
    result = Signal.like(value, name=f"{name}_delayed")
    m.d.sync += held.eq(Cat(bits, held))
    m.d.comb += result.eq(held[-len(bits) :])
    return result


class Stages:
    """Reading an attribute gives the value of that name in the present `cycle`."""

    def __init__(self, m: Module, **inputs: Any) -> None:
        self.m = m
        self.cycle = 0
        self._values = {name: (value, 0) for name, value in inputs.items()}

    def __getattr__(self, name: str) -> Any:
        value, cycle = self._values[name]
        self._values[name] = delayed(self.m, name, value, self.cycle - cycle), self.cycle
        return self._values[name][0]

    def step(self, **values: Value) -> None:
        """Register `values`, and go on to the next cycle."""
        self.wait(1, **{name: register(self.m, name, value) for name, value in values.items()})

    def wait(self, cycles: int, **results: Any) -> None:
        """Go on by `cycles`, when other blocks give `results`."""
        self.cycle += cycles
        self._values |= {name: (value, self.cycle) for name, value in results.items()}
