"""A register map's slave, driver and header agree with one another."""

import json
import subprocess
from types import SimpleNamespace

import pytest
from amaranth.hdl import Module, Signal
from amaranth.sim import Simulator

from trackfpga import InputError
from trackfpga.hardware.registers import Register, RegisterMap
from trackfpga.hardware.rtl.axi_lite import PREFIX, add_slave, axi_ports

MAP = RegisterMap(
    "toy",
    (
        Register("curve", 8, "a table", count=5),
        Register("seen", 32, "a counter", kind="counter"),
        Register("bias", 6, "a setting", signed=True),
    ),
)


def test_values_become_writes_and_bad_ones_are_refused():
    assert MAP.writes({"bias": -2, "curve": [7, 9]}).tolist() == [[1, 2**32 - 2], [8, 7], [9, 9]]
    for values in ({"bias": 32}, {"curve": [0] * 6}, {"curve": [-1]}):
        with pytest.raises(InputError, match="The register"):
            MAP.writes(values)


def test_the_driver_writes_what_the_map_does(tmp_path):
    exec(MAP.files()["toy_registers.py"], driver := {})
    words = {0: 77}
    core = driver["Registers"](SimpleNamespace(read=words.__getitem__, write=words.__setitem__))
    values = {"bias": [-2], "curve": [7, 9]}
    (tmp_path / "values.json").write_text(json.dumps({"registers": values}))
    core.load(tmp_path / "values.json")
    assert words == {0: 77} | {4 * address: data for address, data in MAP.writes(values).tolist()}
    assert (core.read("bias"), core.counters()) == (-2, {"seen": 77})
    for bad in ({"curve": [1], "bias": 32}, {"seen": 0}):
        with pytest.raises(ValueError):
            core.write(**bad)
    assert words[32] == 7


def test_the_header_compiles_and_has_the_same_offsets(tmp_path, program):
    (tmp_path / "toy.h").write_text(MAP.files()["toy_registers.h"])
    body = (
        "uint32_t r[16] = {0}; toy_write(r, TOY_CURVE + 4, 9); return r[9] + TOY_BIAS + 10 * TOY_CURVE_WORDS;"
    )
    (tmp_path / "main.c").write_text(f'#include "toy.h"\nint main(void) {{ {body} }}')
    subprocess.run([program("gcc"), "-Wall", "-Werror", "main.c"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 9 + 4 + 50


def test_the_slave_waits_for_a_slow_master_and_refuses_part_of_a_word():
    ports = {name: Signal(own.shape, name=name) for name, own in axi_ports(MAP.address_bits).items()}
    bus = SimpleNamespace(**ports)
    add_slave(m := Module(), SimpleNamespace(**{PREFIX + k: v for k, v in ports.items()}), MAP, {"seen": 77})

    async def answer(context, valid, ready, value):
        await context.tick().repeat(4)
        assert context.get(valid)
        context.set(ready, 1)
        *_, result = await context.tick().sample(value)
        context.set(ready, 0)
        assert not context.get(valid)
        return result

    async def write(context, offset, word, strobes=15):
        for signal, value in (
            (bus.awaddr, offset),
            (bus.awvalid, 1),
            (bus.wdata, word),
            (bus.wstrb, strobes),
        ):
            context.set(signal, value)
        await context.tick().repeat(3)
        context.set(bus.wvalid, 1)
        await context.tick().until(bus.awready & bus.wready)
        context.set(bus.awvalid, 0)
        context.set(bus.wvalid, 0)
        return await answer(context, bus.bvalid, bus.bready, bus.bresp)

    async def read(context, offset):
        context.set(bus.araddr, offset)
        context.set(bus.arvalid, 1)
        await context.tick().until(bus.arready)
        context.set(bus.arvalid, 0)
        context.set(bus.araddr, 60)
        return await answer(context, bus.rvalid, bus.rready, bus.rdata)

    async def master(context):
        assert await write(context, 4, 2**32 - 2) == 0
        assert await write(context, 4, 5, strobes=1) == 2
        assert [await read(context, offset) for offset in (4, 0, 12)] == [2**32 - 2, 77, 0]

    simulator = Simulator(m)
    simulator.add_clock(4e-9)
    simulator.add_testbench(master)
    simulator.run()
