"""Writes a Verilog project, and around it the benches, the packer and the README that let it stand alone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Design, Interface
from trackfpga.core.templating import render
from trackfpga.hardware.bench import STALL_PERCENT
from trackfpga.hardware.bundle import packer
from trackfpga.hardware.core import Core, core_kind, cores_of
from trackfpga.hardware.rtl import project
from trackfpga.hardware.rtl.bench import Bench, Streamed, defined_bits, tagged, with_noise
from trackfpga.hardware.rtl.streams import PORT_OF, Stream, Words
from trackfpga.nn.fixed import FixedModel
from trackfpga.nn.model import Model

HERE = Path(__file__).parent
LEAST_DEPTH = 1 << 16
"""Words on a stream that the Verilog bench has room for, however few the vectors have."""
IDLE_BUS = {f"s_axi_{port}": 1 for port in ("awvalid", "wvalid", "bready", "arvalid", "rready")}


@dataclass(frozen=True)
class _Recorder(Bench):
    """Takes the place of a bench, to learn which words a core's test vectors stand for."""

    inputs: list[Words] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    """The files that the bundle's own benches read."""

    def run(
        self,
        inputs: Sequence[Words],
        expected: Words,
        name_of: Callable[[int, int], str],
        stall_percent: int = STALL_PERCENT,
        undefined: np.ndarray | None = None,
    ) -> Streamed:
        *streams, output = self.field_map.streams
        inputs, expected = tagged(self.field_map, inputs, expected)
        self.inputs.extend(inputs)
        files = {
            f"{own.name}.hex": with_noise(own, words) for own, words in zip(streams, inputs, strict=True)
        }
        files[f"{output.name}.hex"] = output.pack(expected)
        files[f"{output.name}.mask.hex"] = defined_bits(output, expected, undefined)
        for stream, (name, bits) in zip([*streams, output, output], files.items(), strict=True):
            bits[:, sum(stream.parts.values()) :] = 0
            self.texts[name] = packer.to_hex(bits)
        return Streamed(expected, pd.DataFrame())


def write_bundle(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    """Write the project of cores that answer packets on their streams. A method's README becomes a part."""
    (readme := folder / "README.md").unlink(missing_ok=True)
    core_kind(model.design).write_rtl(model, folder, hits)
    cores = list(cores_of(model).values())
    described = [_described(core, folder) for core in cores]
    hardware = model.design.hardware
    own = readme.read_text(encoding="utf-8") if readme.exists() else ""
    body = render(HERE / "streams.md.j2", hardware=hardware, cores=described, own=own, port_of=PORT_OF)
    files = shared_files(model.design, folder, [core.name for core in cores], "Icarus Verilog", body)
    files["bench/bench.mk"] = (HERE / "bench.mk").read_text(encoding="utf-8")
    files["bench/axi_bench.py"] = render(HERE / "axi_bench.py.j2")
    if hardware.interface.dma:
        fields = described[0]["fields"]
        values = {"inputs": fields.streams[:-1], "rounds": fields.constants.get("answer_rounds", 1)}
        files["board.py"] = render(HERE / "board.py.j2", core=cores[0].name, **values)
    for core in cores:
        files |= _bench_files(core, folder)
    project.write_files(folder, files)


def shared_files(design: Design, folder: Path, cores: list[str], needs: str, body: str) -> dict[str, str]:
    """Return what every bundle has around the sources in `folder`. Its benches need the tools `needs`."""
    has_top = (folder / project.TOP_SOURCE).exists()
    top = design.hardware.interface.prefix + (project.TOP if has_top else f"{cores[0]}_core")
    values = {"design": design, "top": top, "script": "top" if has_top else cores[0], "cores": cores}
    return {
        "README.md": render(HERE / "README.md.j2", needs=needs, body=body, **values),
        "Makefile": render(HERE / "Makefile.j2", **values),
        "bench/axi_harness.py": render(HERE / "axi_harness.py.j2", prefix=design.hardware.interface.prefix),
        "packer.py": Path(packer.__file__).read_text(encoding="utf-8"),
    }


def _described(core: Core, folder: Path) -> dict[str, Any]:
    fields = project.read_field_map(folder, core.name)
    registers = folder / f"driver/{core.name}_registers.md"
    figures, types = None, {}
    with suppress(NotImplementedError):  # a user's own method need give neither
        figures = core.estimate(None)
    with suppress(NotImplementedError):
        types = core.model.segments[core.segment].fixed(FixedModel).types
    inputs = [stream.model_dump() for stream in fields.streams[:-1]]
    return {
        "name": core.name,
        "top": project.top_module(folder, core.name),
        "fields": fields,
        "tables": {packer.table_name(stream): packer.columns_of(stream) for stream in inputs},
        "figures": figures,
        "threshold": core.model.threshold(core.segment),
        "types": types,
        "registers": registers.read_text(encoding="utf-8") if registers.exists() else "",
    }


def _bench_files(core: Core, folder: Path) -> dict[str, str]:
    fields = project.read_field_map(folder, core.name)
    *inputs, output = fields.streams
    core.stream_vectors(recorded := _Recorder(folder, fields), project.vectors_folder(folder, core.name))
    bench = render(
        HERE / "testbench.v.j2",
        top=project.top_module(folder, core.name),
        streams=fields.streams,
        inputs=inputs,
        output=output,
        depth=max(LEAST_DEPTH, *(text.count("\n") for text in recorded.texts.values())),
        idle_ports=IDLE_BUS if core.hardware.interface.registers else {},
    )
    files = {f"bench/{core.name}/testbench.v": bench}
    files |= {f"bench/{core.name}/{name}": text for name, text in recorded.texts.items()}
    return files | {
        f"event/{core.name}/{name}": text for name, text in _example(inputs, recorded.inputs).items()
    }


def example_event(core: Core, vectors: Path) -> dict[str, str]:
    """Return the example's tables, by their paths, for a bundle that has no Verilog."""
    fields = core.field_map.outside(Interface())
    core.stream_vectors(recorded := _Recorder(vectors, fields), vectors)
    tables = _example(fields.streams[:-1], recorded.inputs)
    return {f"event/{core.name}/{name}": text for name, text in tables.items()}


def _example(streams: Sequence[Stream], inputs: Sequence[Words]) -> dict[str, str]:
    """Return the tables of a middling event among the test vectors, as the packer takes them."""
    pairs = list(zip(streams, inputs, strict=True))
    fitting = np.flatnonzero(~np.any([stream.overflows(words) for stream, words in pairs], axis=0))
    by_size = fitting[np.argsort(np.bincount(inputs[-1].packet)[fitting], kind="stable")]
    tables = {}
    for stream, words in pairs:
        names = [own.name for own in stream.fields]
        kept = words.keep & (words.packet == by_size[len(by_size) // 2])[:, None]
        if "valid" in names:
            kept &= stream.column(words, "valid") > 0
        table = pd.DataFrame(words.records[kept], columns=names)
        table["layer"] = np.flatnonzero(kept) % (stream.lanes * stream.fold) + (stream.first_layer or 0)
        for own in stream.fields:
            if own.scale:  # an integer stands for the middle of its step
                steps = table[own.name] + 0.5 * (not own.scale.rounds)
                table[own.name] = np.ldexp(steps, -own.scale.fraction) * own.scale.unit + own.scale.centre
        description = stream.model_dump()
        tables[f"{packer.table_name(description)}.csv"] = table[packer.columns_of(description)].to_csv(
            index=False
        )
    return tables
