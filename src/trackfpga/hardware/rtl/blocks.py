"""The blocks that every core is built from. Each is an ordinary Amaranth component."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.verilog import Block

SHALLOWEST_MEMORY_BITS = 5  # a LUT holds 32 words whether or not they are used
SHALLOWEST_BLOCK_BITS = 9  # and a block RAM 512


def address_bits(depth: int) -> int:
    return max((depth - 1).bit_length(), SHALLOWEST_MEMORY_BITS)


def chunks(value: Value, bits: int) -> list[Value]:
    """Return the parts that `Cat` would join."""
    return [value[first : first + bits] for first in range(0, len(value), bits)]


def choose(rows: Sequence[Value], index: Value) -> Value:
    """Return `rows[index]` as a tree of multiplexers. An index beyond them gives some row."""
    for bit in index:
        pairs = zip_longest(rows[::2], rows[1::2])
        rows = [even if odd is None else Mux(bit, odd, even) for even, odd in pairs]
    return rows[0]


def offset_binary(value: Value) -> Value:
    """With the sign bit flipped, signed numbers compare and add as unsigned ones."""
    return Cat(value[:-1], ~value[-1])


def wire(m: Module, name: str, value: Value) -> Signal:
    """Name a value, so that it is built once and can be found in the Verilog."""
    signal = Signal(value.shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def register(m: Module, name: str, value: Value) -> Signal:
    """Return `value` a cycle later. It has no reset, which data does not need."""
    signal = Signal(value.shape(), name=name, reset_less=True)
    m.d.sync += signal.eq(value)
    return signal


def add(m: Module, name: str, block: Block, **inputs: Any) -> Any:
    """Add a block to `m` and drive some of its inputs. Its ports' signals are called `<name>_<port>`."""
    m.submodules[name] = block
    for port in block.signature.members:
        getattr(block, port).name = "" if port in inputs else f"{name}_{port}"
    m.d.comb += [getattr(block, port).eq(value) for port, value in inputs.items()]
    return block


class Delay(Block):
    """`delayed` is `given`, `cycles` later. Without `reset` it maps to shift registers."""

    def __init__(self, width: int, cycles: int, reset: bool = False) -> None:
        super().__init__({"given": In(width), "delayed": Out(width)})
        self.width = width
        self.held = Signal(width * cycles, reset_less=not reset)
        # One LUT shifts a bit by up to 32 cycles; two cycles or fewer take flip-flops.
        self.luts = width * -(-cycles // 32) * (cycles > 2 and not reset)

    def build(self, m: Module) -> None:
        m.d.sync += self.held.eq(Cat(self.given, self.held))
        m.d.comb += self.delayed.eq(self.held[-self.width :])


class Ram(Block):
    """LUT RAM. `found` is the word at `wanted`, within the cycle."""

    def __init__(self, width: int, depth_bits: int) -> None:
        writing = {"write": In(1), "address": In(depth_bits), "written": In(width)}
        super().__init__(writing | {"wanted": In(depth_bits), "found": Out(width)})

    def build(self, m: Module) -> None:
        m.submodules.words = words = Memory(
            shape=len(self.found), depth=1 << len(self.address), init=[], attrs={"ram_style": "distributed"}
        )
        writer = words.write_port()
        reader = words.read_port(domain="comb")
        m.d.comb += [writer.en.eq(self.write), writer.addr.eq(self.address), writer.data.eq(self.written)]
        m.d.comb += [reader.addr.eq(self.wanted), self.found.eq(reader.data)]


def look_up(m: Module, name: str, wanted: Value, written: Value, write: Value, address: Value) -> Signal:
    """Add a `Ram` that keeps `written` at `address`, and return its word at `wanted`."""
    ram = Ram(len(written), len(wanted))
    return add(m, name, ram, write=write, address=address, written=written, wanted=wanted).found


class BlockRam(Ram):
    """Block RAM between registers, as it lies far from the logic and answers late.

    `found` follows `wanted` by two cycles. A word may be wanted two cycles after its `write`.
    """

    CYCLES = 2

    def build(self, m: Module) -> None:
        # No word that counts is read as it is written, so the tools need not guard against that.
        attributes = {"ram_style": "block", "no_rw_check": 1}
        m.submodules.words = words = Memory(
            shape=len(self.found), depth=1 << len(self.address), init=[], attrs=attributes
        )
        writer = words.write_port()
        reader = words.read_port()
        m.d.comb += [
            writer.en.eq(register(m, "late_write", self.write)),
            writer.addr.eq(register(m, "late_address", self.address)),
            writer.data.eq(register(m, "late_written", self.written)),
            reader.addr.eq(self.wanted),
            self.found.eq(register(m, "held", reader.data)),
        ]


def has_room(reserved_to: Signal, read_to: Signal) -> Value:
    """Both pointers have one bit more than an address, which tells full from empty."""
    return reserved_to ^ read_to != 1 << len(read_to) - 1


def registered_room(m: Module, name: str, reserve: Value, reserved_to: Value, read_to: Value) -> Value:
    """Like `has_room`, from a register. It falls in time, and rises a cycle late."""
    used = wire(m, f"{name}_used", (reserved_to - read_to)[:-1])
    full = Signal(name=f"{name}_full")
    m.d.sync += full.eq(used[-1] | reserve & used[:-1].all())
    return ~full


def _registered_any(m: Module, name: str, read: Value, written_to: Value, read_to: Value) -> Value:
    """Likewise, whether a word waits between two pointers."""
    words = wire(m, f"{name}_words", (written_to - read_to)[:-1])
    waiting = Signal(name=name)
    m.d.sync += waiting.eq(words[1:].any() | words[0] & ~read)
    return waiting


class Fifo(Block):
    """A FIFO at the end of a pipeline that cannot stall.

    A word's place is reserved when it enters the pipeline, and written when it comes out.
    `head` is registered. So is a `late_room`, which needs one place more to keep the rate.
    """

    CYCLES = 2
    """From a word that is written to an empty FIFO to its output."""

    def __init__(self, width: int, depth_bits: int, late_room: bool = False) -> None:
        filling = {"room": Out(1), "reserve": In(1), "write": In(1), "written": In(width)}
        super().__init__(filling | {"valid": Out(1), "ready": In(1), "head": Out(width)})
        self.depth_bits = depth_bits
        self.late_room = late_room

    def build(self, m: Module) -> None:
        reserved_to = Signal(self.depth_bits + 1)
        written_to = Signal.like(reserved_to)
        read_to = Signal.like(reserved_to)
        head = Signal(len(self.head), name="oldest", reset_less=True)
        found = look_up(m, "ram", read_to[:-1], self.written, self.write, written_to)
        waiting = wire(m, "waiting", read_to != written_to)
        if self.late_room:
            room = registered_room(m, "ring", self.reserve, reserved_to, read_to)
        else:
            room = has_room(reserved_to, read_to)
        m.d.comb += [self.room.eq(room), self.head.eq(head)]
        with m.If(self.reserve):
            m.d.sync += reserved_to.eq(reserved_to + 1)
        with m.If(self.write):
            m.d.sync += written_to.eq(written_to + 1)
        with m.If(self.ready | ~self.valid):
            m.d.sync += [head.eq(found), self.valid.eq(waiting)]
            with m.If(waiting):
                m.d.sync += read_to.eq(read_to + 1)


class BlockFifo(Fifo):
    """A `Fifo` in block RAM, whose flags are all registers. A short FIFO in front hides the delay of reads.

    `head` is not registered: enabling so many flip-flops would put the handshake on the critical path.
    """

    CYCLES = 2 * BlockRam.CYCLES + Fifo.CYCLES
    FRONT_BITS = 4

    def build(self, m: Module) -> None:
        reserved_to, written_to, read_to = (
            Signal(self.depth_bits + 1, name=name) for name in ("reserved_to", "written_to", "read_to")
        )
        arrived_to, taken_to = (Signal(self.FRONT_BITS + 1, name=name) for name in ("arrived_to", "taken_to"))
        read = Signal()
        take = wire(m, "take", self.valid & self.ready)
        writing = {"write": self.write, "address": written_to, "written": self.written}
        found = add(m, "ram", BlockRam(len(self.head), self.depth_bits), wanted=read_to, **writing).found
        arriving = add(m, "arriving", Delay(1, BlockRam.CYCLES, reset=True), given=read).delayed
        stored = _registered_any(m, "stored", read, written_to, read_to)
        m.d.comb += [
            self.room.eq(registered_room(m, "back", self.reserve, reserved_to, read_to)),
            read.eq(stored & registered_room(m, "front", read, read_to[: len(taken_to)], taken_to)),
            self.valid.eq(_registered_any(m, "arrived", take, arrived_to, taken_to)),
            self.head.eq(look_up(m, "front", taken_to[:-1], found, arriving, arrived_to)),
        ]
        pointers = reserved_to, written_to, read_to, arrived_to, taken_to
        for pointer, step in zip(pointers, (self.reserve, self.write, read, arriving, take), strict=True):
            with m.If(step):
                m.d.sync += pointer.eq(pointer + 1)
