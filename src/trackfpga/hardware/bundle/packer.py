"""Packs an event into the words of a core's streams, and unpacks the core's answer.

It needs only `fields.json` and NumPy, and runs on a PYNQ board's Python 3.10 with NumPy 1.

    python3 packer.py pack CORE EVENT WORDS [--id N]
    python3 packer.py unpack CORE EVENT WORDS

EVENT is a folder with a table for each input, such as `edges.csv` for `s_edges`. `pack` writes its words
into the folder WORDS, a line of hex each. `unpack` reads the output's words there, and writes a table too.
"""

import argparse
import csv
import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Stream = dict[str, Any]
"""One of the `streams` in `fields.json`."""
Table = dict[str, Any]
"""Columns of equal length, by name."""
FIELDS = Path(__file__).with_name("fields.json")
SO_FAR = {"receiver": "edges_so_far", "sender": "sent_so_far"}
BY_SENDER = "by_sender"
"""With `sent_so_far`, it is a field only of graph cores that aggregate at the senders."""


class Words(NamedTuple):
    """What passes on a stream. A packet, such as a graph or an event, ends at a word with `last`."""

    records: np.ndarray
    """Integers, shape (words, lanes, fields)."""
    last: np.ndarray
    keep: np.ndarray
    """Shape (words, lanes); false on padding."""
    user: np.ndarray
    """Shape (words, bits of `tuser`)."""
    id: np.ndarray
    """Each word's event, in uint64."""
    overflow: np.ndarray
    """Set on the last word of the answer to an event that the core could not hold."""

    @property
    def packet(self) -> np.ndarray:
        """Each word's packet, counted from 0."""
        return np.cumsum(self.last) - self.last

    @property
    def starts(self) -> np.ndarray:
        """Each packet's first word."""
        return np.flatnonzero(np.roll(self.last, 1))


def packets(stream: Stream, rows: np.ndarray, counts: Any) -> Words:
    """Return packets of `counts` rows, each from a new word. An empty one is a word of padding."""
    lanes = stream["lanes"]
    counts = np.asarray(counts, np.int64)
    lengths = np.maximum(-(-counts // lanes), 1)
    packet = np.repeat(np.arange(len(counts)), lengths)
    word = np.arange(len(packet)) - (np.cumsum(lengths) - lengths)[packet]
    keep = word[:, None] * lanes + np.arange(lanes) < counts[packet, None]
    records = np.zeros((*keep.shape, len(stream["fields"])), np.int64)
    records[keep] = rows
    last = word == lengths[packet] - 1
    user = np.zeros((len(keep), stream["user_bits"]), bool)
    return Words(records, last, keep, user, np.zeros(len(keep), np.uint64), np.zeros_like(last))


def to_bits(stream: Stream, words: Words) -> np.ndarray:
    """Return the bits of each word in the order of the stream's `parts`, the lowest first, in whole bytes."""
    parts = stream["parts"]
    data = np.zeros((stream["record_bits"], *words.keep.shape), np.uint8)
    for place, (first, field) in enumerate(zip(stream["first_bits"], stream["fields"], strict=True)):
        for shift in range(field["bits"]):
            data[first + shift] = words.records[..., place] >> shift & 1
    values = {
        "records": np.moveaxis(data, 0, -1).reshape(-1, parts["records"]),
        "last": words.last[:, None],
        "user": words.user,
        "keep": np.repeat(words.keep, parts.get("keep", 0) // stream["lanes"], axis=1),
        "id": words.id[:, None] >> np.arange(parts.get("id", 0), dtype=np.uint64) & np.uint64(1),
        "overflow": words.overflow[:, None],
        "zeros": np.zeros((len(words.last), parts.get("zeros", 0)), np.uint8),
    }
    bits = np.hstack([values[part].astype(np.uint8, copy=False) for part in parts])
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8)))


def from_bits(stream: Stream, bits: np.ndarray) -> Words:
    """The inverse of `to_bits`."""
    lanes = stream["lanes"]
    pieces = np.hsplit(bits, np.cumsum(list(stream["parts"].values())))
    parts = dict.fromkeys(("user", "id", "overflow"), bits[:, :0])
    parts.update(zip(stream["parts"], pieces[:-1], strict=True))
    data = parts["records"].reshape(-1, lanes, stream["record_bits"])
    records = np.zeros((len(bits), lanes, len(stream["fields"])), np.int64)
    for place, (first, field) in enumerate(zip(stream["first_bits"], stream["fields"], strict=True)):
        weights = 1 << np.arange(field["bits"], dtype=np.int64)
        weights[-1] *= -1 if field["signed"] else 1
        records[..., place] = data[..., first : first + field["bits"]] @ weights
    keep = parts.get("keep", np.ones((len(bits), lanes)))
    event_id = parts["id"] @ (np.uint64(1) << np.arange(parts["id"].shape[1], dtype=np.uint64))
    return Words(
        records=records,
        last=parts["last"][:, 0] > 0,
        keep=keep[:, :: keep.shape[1] // lanes] > 0,
        user=parts["user"] > 0,
        id=event_id,
        overflow=parts["overflow"].sum(axis=1) > 0,
    )


def to_hex(bits: np.ndarray) -> str:
    """Return a line for each word, as `$readmemh` takes them."""
    return "".join(row[::-1].tobytes().hex() + "\n" for row in np.packbits(bits, axis=1, bitorder="little"))


def from_hex(stream: Stream, text: str) -> Words:
    """Read such lines. Text that is not whole packets is a `ValueError`."""
    rows = [np.frombuffer(bytes.fromhex(line), np.uint8)[::-1] for line in text.split()]
    packed = np.array(rows, np.uint8).reshape(len(rows), -(-sum(stream["parts"].values()) // 8))
    words = from_bits(stream, np.unpackbits(packed, axis=1, bitorder="little"))
    if not words.last[-1:].all():
        raise ValueError("the last packet has no end")
    return words


def to_bytes(stream: Stream, words: Words) -> np.ndarray:
    """Return `tdata` of one packet as it lies in memory, for a DMA to send."""
    return np.packbits(to_bits(stream, words)[:, : _dma_bits(stream)], bitorder="little")


def from_bytes(stream: Stream, received: Any) -> Words:
    """The inverse of `to_bytes`."""
    bits = np.unpackbits(np.frombuffer(received, np.uint8), bitorder="little").reshape(-1, _dma_bits(stream))
    bits = np.pad(bits, ((0, 0), (0, 1)))
    bits[-1, -1] = 1  # tlast
    return from_bits(stream, bits)


def _dma_bits(stream: Stream) -> int:
    if not stream["dma"]:
        raise ValueError(f"a DMA cannot carry {stream['name']}. Convert with `hardware.interface.dma=true`")
    return stream["payload"]["tdata"]


def encode(field: dict[str, Any], values: Any) -> np.ndarray:
    """Return the integers of a field. One with a `scale` takes real numbers in their own unit."""
    values = np.asarray(values, np.float64)
    bits = field["value_bits"] or field["bits"]
    low = -(1 << bits - 1) if field["signed"] else 0
    high = low + (1 << bits) - 1
    if not np.isfinite(values).all():
        raise ValueError(f"`{field['name']}` must be finite")
    if not (scale := field["scale"]):
        if ((values < low) | (values > high) | (values % 1 != 0)).any():
            raise ValueError(f"`{field['name']}` must be integers from {low} to {high}")
        return values.astype(np.int64)
    scaled = np.ldexp((values - scale["centre"]) / scale["unit"], scale["fraction"])
    steps = np.floor(scaled + 0.5 * scale["rounds"])
    if beyond := np.count_nonzero((steps < low) | (steps > high)):
        message = (
            f"`{field['name']}` is beyond the core's range in {beyond} of {steps.size} rows. Check its unit"
        )
        warnings.warn(message, stacklevel=1)
    limited = steps.clip(low, high) if scale["saturates"] else (steps - low) % (1 << bits) + low
    return limited.astype(np.int64)


class Packer:
    """Packs the events of one core. An event has a table for each input, such as `edges` for `s_edges`."""

    def __init__(self, core: str, fields: str | Path = FIELDS) -> None:
        cores = json.loads(Path(fields).read_text(encoding="utf-8"))
        if core not in cores:
            raise ValueError(f"there is no core `{core}`. Name one of {', '.join(cores)}")
        *self.inputs, self.output = cores[core]["streams"]

    def pack(self, event: dict[str, Table], event_id: int = 0) -> list[Words]:
        """Return each input's words. A node's number is its row; other rows may come in any order."""
        bits = self.inputs[0]["id_bits"]
        if event_id and not bits:
            raise ValueError("this core takes no id")
        if not 0 <= event_id < 1 << bits:
            raise ValueError(f"an event's id must be from 0 to {(1 << bits) - 1}")
        words = [own for own, _ in self._placed(event)]
        words[0].id[:] = event_id
        return words

    def unpack(self, event: dict[str, Table], answer: Words) -> Table:
        """Return the results in the order of the last input's table. `row` counts its rows from 0."""
        _, rows = self._placed(event)[-1]
        fields = self.output["fields"]
        columns = {field["name"]: answer.records[..., place] for place, field in enumerate(fields)}
        kept = answer.keep & (columns.pop("valid", 1) > 0)
        if "word" in columns:  # the core drops some records, and names those that it kept
            rows = np.take_along_axis(rows, columns.pop("word"), axis=0)
        elif "hit_b" in columns:  # it names three hits of successive lanes by their words
            for step, name in enumerate(("hit_a", "hit_b", "hit_c"), -1):
                columns[name] = rows[columns[name] * kept, (columns["station"] + step) * kept]
            rows = columns["hit_b"]
        elif not np.array_equal(kept, rows >= 0):
            raise ValueError("these words do not answer this event")
        if self.output["user"] == "passes":
            columns["passes"] = answer.user.astype(np.int64)
        for field in (own for own in fields if own["name"] == "logit" and own["scale"]):
            columns["score"] = (1 + np.tanh(np.ldexp(columns["logit"] / 2, -field["scale"]["fraction"]))) / 2
        order = np.argsort(rows[kept])
        columns = {"row": rows} | {name: own for name, own in columns.items() if name != "unused"}
        return {name: own[kept][order] for name, own in columns.items()}

    def _placed(self, event: dict[str, Table]) -> list[tuple[Words, np.ndarray]]:
        """Return each input's words, and which row of its table each record is, or -1."""
        tables = []
        for stream in self.inputs:
            table = {name: np.asarray(own) for name, own in event[table_name(stream)].items()}
            missing = [name for name in columns_of(stream) if name not in table]
            if missing or len({own.shape for own in table.values()}) != 1:
                wanted = ", ".join(columns_of(stream))
                raise ValueError(f"`{table_name(stream)}` must have columns of equal length: {wanted}")
            rows = len(next(iter(table.values())))
            if stream["capacity"] and rows > stream["capacity"]:
                raise ValueError(f"the core holds {stream['capacity']} {table_name(stream)}, not {rows}")
            tables.append(table | {"row": np.arange(rows)})
        if "receiver" in columns_of(self.inputs[-1]):
            tables = _linked(*tables)
        return [_place(stream, table) for stream, table in zip(self.inputs, tables, strict=True)]


def table_name(stream: Stream) -> str:
    return stream["name"][2:]


def columns_of(stream: Stream) -> list[str]:
    """Return the columns that an input's table needs. The packer works out the other fields."""
    derived = (*SO_FAR.values(), BY_SENDER, "valid", "unused")
    names = [field["name"] for field in stream["fields"] if field["name"] not in derived]
    return ["layer", *names] if stream["first_layer"] is not None else names


def _linked(nodes: Table, edges: Table) -> list[Table]:
    """Sort a graph's edges by receiver, and count each node's."""
    count = len(nodes["row"])
    order = np.argsort(edges["receiver"], kind="stable")
    edges = {name: own[order] for name, own in edges.items()}
    for end, so_far in SO_FAR.items():
        if not np.isin(edges[end], nodes["row"]).all():
            raise ValueError(f"each `{end}` must be one of the {count} nodes, counted from 0")
        nodes[so_far] = np.bincount(edges[end].astype(np.int64), minlength=count).cumsum()
    edges[BY_SENDER] = np.argsort(edges["sender"], kind="stable")
    return [nodes, edges]


def _place(stream: Stream, table: Table) -> tuple[Words, np.ndarray]:
    count = len(table["row"])
    table = table | {"valid": np.ones(count), "unused": np.zeros(count)}
    records = np.column_stack([encode(field, table[field["name"]]) for field in stream["fields"]])
    width = stream["lanes"] * stream["fold"]
    word, lane = np.divmod(np.arange(count), width)
    if (first := stream["first_layer"]) is not None:  # each layer has its lane, where its records ascend
        if not np.isin(table["layer"] - first, np.arange(width)).all():
            raise ValueError(f"each `layer` must be from {first} to {first + width - 1}")
        lane = table["layer"].astype(np.int64) - first
        order = np.lexsort((*records.T[::-1], lane))
        word[order] = np.arange(count) - np.searchsorted(lane[order], lane[order])
    words = packets(stream, np.zeros(records.shape[1]), [(word.max(initial=0) + 1) * width])
    rows = np.full((word.max(initial=0) + 1, width), -1)
    rows[word, lane] = table["row"]
    words.records.reshape(*rows.shape, -1)[word, lane] = records
    return words._replace(keep=rows.reshape(words.keep.shape) >= 0), rows


def read_table(path: Path, wanted: Sequence[str] = ()) -> Table:
    """Return the numbers of a CSV file: the columns `wanted`, or else all of them."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = {line: row for line, row in enumerate(csv.reader(file, skipinitialspace=True), 1) if any(row)}
    names = [name.strip() for name in rows.pop(min(rows, default=0), [])]
    wanted = wanted or names
    if not wanted or any(names.count(name) != 1 for name in wanted):
        listed = ", ".join(wanted) or "its columns"
        raise ValueError(f"the first line of {path.name} must name {listed} once each, with commas between")
    numbers = np.zeros((len(rows), len(wanted)))
    for place, (line, row) in enumerate(rows.items()):
        try:
            cells = dict(zip(names, row, strict=True))
            numbers[place] = [float(cells[name]) for name in wanted]
        except ValueError as error:
            raise ValueError(
                f"line {line} of {path.name} must have {len(names)} cells, "
                f"with numbers such as -1.5 for {', '.join(wanted)}"
            ) from error
    return dict(zip(wanted, numbers.T, strict=True))


def write_table(path: Path, table: Table) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = zip(*(own.tolist() for own in table.values()), strict=True)
        csv.writer(file, lineterminator="\n").writerows([list(table), *rows])


def run(job: str, core: str, event: Path, words: Path, event_id: int) -> None:
    packer = Packer(core)
    columns = {table_name(own): columns_of(own) for own in packer.inputs}
    tables = {name: read_table(event / f"{name}.csv", wanted) for name, wanted in columns.items()}
    if job == "pack":
        words.mkdir(parents=True, exist_ok=True)
        for stream, own in zip(packer.inputs, packer.pack(tables, event_id), strict=True):
            (words / f"{stream['name']}.hex").write_text(to_hex(to_bits(stream, own)))
        return
    answer = from_hex(packer.output, (words / f"{packer.output['name']}.hex").read_text())
    write_table(path := event / f"{table_name(packer.output)}.csv", packer.unpack(tables, answer))
    print(f"{path} has the results of event {answer.id[0]}{', which overflowed' * int(answer.overflow[-1])}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["pack", "unpack"])
    parser.add_argument("core")
    parser.add_argument("event", type=Path)
    parser.add_argument("words", type=Path)
    parser.add_argument("--id", dest="event_id", type=int, default=0)
    arguments = parser.parse_args()
    try:
        with warnings.catch_warnings(record=True) as caught:
            run(**vars(arguments))
    except (OSError, ValueError) as error:
        parser.exit(2, f"Error: {arguments.event}: {error}.\n")
    for warning in caught if arguments.job == "pack" else ():
        print(f"Warning: {arguments.event}: {warning.message}.", file=sys.stderr)


if __name__ == "__main__":
    main()
