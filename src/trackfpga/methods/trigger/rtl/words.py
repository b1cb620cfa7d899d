"""The words on the trigger's two streams."""

import numpy as np
import pandas as pd

from trackfpga.config import Frames
from trackfpga.hardware.rtl.streams import Field, FieldMap, Scale, Stream, Words
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import ISO_BITS, TUBE_BITS, WORD_BITS, graphs_of_readout, with_slots
from trackfpga.methods.trigger.tracklets import link_tracklets

NAME = "trigger"
ON_A_TRACKLET = 0x80
"""Set in every label but 0."""


def field_map(fixed: FixedTrigger, threshold: float) -> FieldMap:
    layers = fixed.frames.layers
    hits = (
        Field("tube", TUBE_BITS, "from 0 at the largest x; short tubes above and below the beam share one"),
        Field("drift", ISO_BITS, "floor(32 * radius / 0.502 cm), at most 31"),
        Field("unused", 1, "ignored"),
        Field("valid", 1, "without it, the other bits are ignored"),
    )
    logit = f"of the link upstream, signed, in units of 2^-{fixed.logit.fraction}; 0 without one"
    labels = (
        Field("word", WORD_BITS, "the input word that this hit came in"),
        Field("unused", 1, "0"),
        Field("valid", 1, "the slot holds a hit; if not, every field but `overflow` is 0"),
        Field("overflow", 1, "this layer had hits cut"),
        Field("label", 8, "the hit's tracklet, or 0 for none"),
        Field("next_label", 8, "in a layer that two segments share, its tracklet in the second"),
        Field("logit", 8, logit, signed=True, scale=Scale(fixed.logit.fraction)),
    )
    streams = (
        Stream(name="s_hits", lanes=len(layers), fields=hits, first_layer=layers[0]),
        Stream(name="m_labels", lanes=len(layers), fields=labels, user_bits=1, user="overflow"),
    )
    constants = {
        "logit_cut": fixed.logit_cut(threshold),
        "model_id": fixed.checksum,
        "first_layer": layers[0],
    }
    return FieldMap(core=NAME, streams=streams, constants=constants)


def hit_words(stream: Stream, readout: pd.DataFrame, events: np.ndarray, frames: Frames) -> Words:
    """Return the input words of `events`, which ascend. One without hits is a single empty word."""
    words = _blank(stream, words_of(readout, events))
    row = words.starts[np.searchsorted(events, readout.event_id)] + readout.word
    for name, values in {"tube": readout.tube, "drift": readout.drift, "valid": 1}.items():
        stream.column(words, name)[row, readout.layer - frames.layers[0]] = values
    return words


def label_words(fields: FieldMap, readout: pd.DataFrame, events: np.ndarray, fixed: FixedTrigger) -> Words:
    """Return the output words, as the fixed-point model gives them."""
    stream = fields.streams[-1]
    frames = fixed.frames
    words = _blank(stream, np.minimum(words_of(readout, events), frames.slots))
    slotted = with_slots(readout, frames)
    graphs = graphs_of_readout(slotted, frames)
    logits = fixed.logits(graphs)
    link, heads = link_tracklets(graphs, logits, fields.constants["logit_cut"], frames.segments)
    layer, slot, word = graphs.nodes.astype(np.int64).T[:3]
    values = {"word": word, "valid": 1, "logit": np.append(logits, 0)[link], "label": 0, "next_label": 0}
    for (first, _), head in zip(frames.segments, heads, strict=True):
        label = np.where(head >= 0, ON_A_TRACKLET | (layer[head] - first) << 4 | slot[head], 0)
        second = _has_it_second(layer, first, frames)
        values["label"] |= label * ~second
        values["next_label"] |= label * second
    row = words.starts[np.searchsorted(events, graphs.event_id)[graphs.node_graph]] + slot
    for name, own in values.items():
        stream.column(words, name)[row, layer - frames.layers[0]] = own
    overflow = np.zeros((len(events), stream.lanes), bool)
    cut = slotted[slotted.cut]
    overflow[np.searchsorted(events, cut.event_id), cut.layer - frames.layers[0]] = True
    stream.column(words, "overflow")[:] = overflow[words.packet]
    return words._replace(user=overflow[words.packet].max(axis=1, keepdims=True))


def labelled_hits(
    stream: Stream, words: Words, readout: pd.DataFrame, events: np.ndarray, frames: Frames
) -> pd.DataFrame:
    """Return `event_id, hit_id, segment, track_id` of the hits on a tracklet; the label is the track_id."""
    row, lane = np.nonzero(stream.column(words, "valid"))
    word, own, following = (stream.column(words, name)[row, lane] for name in ("word", "label", "next_label"))
    layer = lane + frames.layers[0]
    kept = pd.DataFrame({"event_id": events[words.packet[row]], "layer": layer, "word": word})
    tables = []
    for number, (first, last) in enumerate(frames.segments, start=1):
        label = np.where(_has_it_second(layer, first, frames), following, own)
        on_tracklet = (label >= ON_A_TRACKLET) & (layer >= first) & (layer <= last)
        tables.append(kept.assign(segment=number, track_id=label)[on_tracklet])
    named = pd.concat(tables).merge(readout[["event_id", "layer", "word", "hit_id"]])
    return named[["event_id", "hit_id", "segment", "track_id"]]


def words_of(readout: pd.DataFrame, events: np.ndarray) -> np.ndarray:
    return readout.groupby("event_id").word.max().reindex(events, fill_value=0).to_numpy(np.int64) + 1


def _has_it_second(layer: np.ndarray, first: int, frames: Frames) -> np.ndarray:
    """Whether the label of the segment from `first` is `next_label`. A layer that two share has both."""
    return (layer == first) & (first > frames.layers[0])


def _blank(stream: Stream, words: np.ndarray) -> Words:
    return stream.packets(np.zeros(len(stream.fields), np.int64), words * stream.lanes)
