"""The words on the trigger's two streams. templates/README.md.j2 describes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Frames
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.methods.trigger.fixed import FixedTrigger as FixedLayered
from trackfpga.methods.trigger.graphs import TUBE_BITS, WORD_BITS, graphs_of_readout, with_slots
from trackfpga.methods.trigger.tracklets import link_tracklets as find_chains

HIT_RECORD, LABEL_RECORD = 16, 32
VALID, OVERFLOW = 0x40, 0x80


class Stream(NamedTuple):
    records: np.ndarray
    """Shape (words, layers)."""
    last: np.ndarray
    """Whether each word ends its event."""
    flagged: np.ndarray

    @property
    def event(self) -> np.ndarray:
        """Each word's event, counted from 0."""
        return np.cumsum(self.last) - self.last

    def to_hex(self) -> str:
        """Return a line a word, for `$readmemh`: a byte that ends in tuser and tlast, then tdata."""
        flags = (2 * self.flagged + self.last).astype(np.uint8)[:, None]
        rows = np.hstack(
            [flags, self.records.astype(self.records.dtype.newbyteorder("<")).view(np.uint8)[:, ::-1]]
        )
        return "".join(row.tobytes().hex() + "\n" for row in rows)

    @classmethod
    def of_labels(cls, text: str) -> "Stream":
        rows = np.frombuffer(bytes.fromhex(text), np.uint8).reshape(text.count("\n"), -1)
        return cls(rows[:, :0:-1].copy().view("<u4"), rows[:, 0] & 1 > 0, rows[:, 0] & 2 > 0)


def pack(readout: pd.DataFrame, events: np.ndarray, frames: Frames) -> Stream:
    """Return the input words of `events`, which ascend. One without hits is a single empty word."""
    event, stream = (
        np.searchsorted(events, readout.event_id),
        _blank(words_of(readout, events), frames, np.uint16),
    )
    record = readout.tube + readout.drift * 2**TUBE_BITS + 2 ** (HIT_RECORD - 1)
    stream.records[_starts(stream)[event] + readout.word, readout.layer - frames.layers[0]] = record
    return stream


def answer(readout: pd.DataFrame, events: np.ndarray, fixed: FixedLayered, threshold: float) -> Stream:
    """Return the output words, as the integer model gives them."""
    frames, first_layer = fixed.frames, fixed.frames.layers[0]
    stream = _blank(np.minimum(words_of(readout, events), frames.slots), frames, np.uint32)
    slotted = with_slots(readout, frames)
    graphs = graphs_of_readout(slotted, frames)
    logits = fixed.logits(graphs)
    link, heads = find_chains(graphs, logits, fixed.logit_cut(threshold), frames.segments)
    layer, slot, word = graphs.nodes.astype(np.int64).T[:3]
    record = word | VALID | (np.append(logits, 0)[link] & 0xFF) << 24
    for (first, _), head in zip(frames.segments, heads, strict=True):
        label = np.where(head >= 0, 0x80 | (layer[head] - first) << 4 | slot[head], 0)
        record |= label << _label_bit(layer, first, frames)
    event = np.searchsorted(events, graphs.event_id)[graphs.node_graph]
    stream.records[_starts(stream)[event] + slot, layer - first_layer] = record
    overflow, cut = np.zeros((len(events), len(frames.layers)), np.uint32), slotted[slotted.cut]
    overflow[np.searchsorted(events, cut.event_id), cut.layer - first_layer] = OVERFLOW
    return Stream(
        stream.records | overflow[stream.event], stream.last, overflow.max(axis=1)[stream.event] > 0
    )


def unpack(stream: Stream, readout: pd.DataFrame, events: np.ndarray, frames: Frames) -> pd.DataFrame:
    """Return `event_id, hit_id, segment, track_id` of the hits on a tracklet; the label is the track_id."""
    row, place = np.nonzero(stream.records & VALID)
    records, layer = stream.records[row, place].astype(np.int64), place + frames.layers[0]
    kept = pd.DataFrame(
        {"event_id": events[stream.event[row]], "layer": layer, "word": records % 2**WORD_BITS}
    )
    tables = []
    for number, (first, last) in enumerate(frames.segments):
        label = records >> _label_bit(layer, first, frames) & 0xFF
        tables.append(
            kept.assign(segment=number + 1, track_id=label)[
                (label >= 0x80) & (layer >= first) & (layer <= last)
            ]
        )
    named = pd.concat(tables).merge(readout[["event_id", "layer", "word", "hit_id"]])
    return named[["event_id", "hit_id", "segment", "track_id"]]


def words_of(readout: pd.DataFrame, events: np.ndarray) -> np.ndarray:
    return readout.groupby("event_id").word.max().reindex(events, fill_value=0).to_numpy(np.int64) + 1


def _label_bit(layer: np.ndarray, first: int, frames: Frames) -> np.ndarray:
    """Where a record holds the label of the segment from `first`. A layer that two share has both."""
    return np.where((layer == first) & (first > frames.layers[0]), 16, 8)


def _blank(words: np.ndarray, frames: Frames, dtype: type) -> Stream:
    last = np.zeros(words.sum(), bool)
    last[offsets_of(words)[1:] - 1] = True
    return Stream(np.zeros((len(last), len(frames.layers)), dtype), last, np.zeros_like(last))


def _starts(stream: Stream) -> np.ndarray:
    return np.append(0, np.flatnonzero(stream.last) + 1)
