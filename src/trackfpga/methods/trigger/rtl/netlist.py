"""The body of a Verilog module. Its signals know their cycle, so that delays write themselves."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Signal:
    """It carries slot 0 of a frame `time` cycles after the frame starts, slot 1 a cycle later, and so on."""

    name: str
    bits: int
    time: int

    def __str__(self) -> str:
        return self.name

    def __getitem__(self, bits: slice) -> str:
        first, end, _ = bits.indices(self.bits)
        return f"{self.name}[{end - 1}:{first}]"


def packed(*parts: object) -> str:
    """Join the parts, with the first in the lowest bits."""
    return f"{{{', '.join(map(str, reversed(parts)))}}}"


@dataclass
class Netlist:
    lines: list[str] = field(default_factory=list)
    instances: Counter[str] = field(default_factory=Counter)
    luts: float = 0
    """An estimate, for all but the lanes."""
    _taps: dict[Signal, list[Signal]] = field(default_factory=dict)

    def comment(self, text: str) -> None:
        self.lines += ["", f"// {text}"]

    def wire(self, name: str, bits: int, time: int, value: str | None = None, luts: float = 0) -> Signal:
        self.lines.append(f"wire [{bits - 1}:0] {name}{f' = {value}' if value else ''};")
        self.luts += luts
        return Signal(name, bits, time)

    def register(self, name: str, bits: int, time: int, value: str, luts: float = 0) -> Signal:
        """`value` belongs to the cycle `time`, and the result to the next."""
        self.lines += [f"reg [{bits - 1}:0] {name};", f"always @(posedge clk) {name} <= {value};"]
        self.luts += luts
        return Signal(name, bits, time + 1)

    def instance(
        self, module: str, name: str, parameters: dict[str, int], luts: float = 0, **ports: object
    ) -> None:
        given = (
            f" #({', '.join(f'.{key}({value})' for key, value in parameters.items())})" if parameters else ""
        )
        connections = ", ".join(f".{port}({signal})" for port, signal in ({"clk": "clk"} | ports).items())
        self.lines.append(f"{module}{given} {name} ({connections});")
        self.instances[module] += 1
        self.luts += luts

    def at(self, signal: Signal, time: int, clear: str = "1'b0") -> Signal:
        """Return `signal`, delayed until `time`. Its name ends in that cycle."""
        taps = self._taps.setdefault(signal, [signal])
        source = max((tap for tap in taps if tap.time <= time), key=lambda tap: tap.time)
        if cycles := time - source.time:
            taps.append(later := self.wire(f"{signal}_{time}", signal.bits, time))
            # One LUT shifts a bit by up to 32 cycles; two cycles or fewer take flip-flops.
            luts = signal.bits * -(-cycles // 32) * (cycles > 2 and clear == "1'b0")
            ports = {"clear": clear, "in": source, "out": later}
            self.instance(
                "trackfpga_delay", f"to_{later}", {"WIDTH": signal.bits, "CYCLES": cycles}, luts, **ports
            )
            return later
        return source
