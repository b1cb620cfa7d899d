"""The words of the core with the search: a lane for each station in, and a triplet for each lane out."""

from dataclasses import dataclass

import numpy as np

from trackfpga.config import Hardware, Search
from trackfpga.hardware.bench import STALL_PERCENT
from trackfpga.hardware.rtl.bench import Bench, Streamed
from trackfpga.hardware.rtl.streams import Field, FieldMap, Scale, Stream, Words, score_stream
from trackfpga.methods.triplets.nearest import STATIONS, kink_limit, nearest_triplets
from trackfpga.methods.triplets.rtl.records import OFFSET_BITS, Z_BITS
from trackfpga.methods.triplets.rtl.sequencing import IDLE, schedule
from trackfpga.nn.perceptron.fixed import FixedPerceptron

NAME = "triplets"
HITS = "s_hits"
NUMBER_BITS = 10


@dataclass(frozen=True)
class Events:
    """Hits in the order in which they reach the core, and the triplets that it must give."""

    points: np.ndarray
    """Shape (hits, 3), by event and station."""
    starts: np.ndarray
    """Where each station of each event begins."""
    index: np.ndarray
    """Shape (3, triplets), by the middle hit."""
    logits: np.ndarray

    @classmethod
    def searched(
        cls, points: np.ndarray, starts: np.ndarray, search: Search, fixed: FixedPerceptron
    ) -> "Events":
        index, features = nearest_triplets(points, starts, search)
        return cls(points, starts, index, fixed.logits_of(features))

    @property
    def counts(self) -> np.ndarray:
        """Shape (events, stations)."""
        return np.diff(self.starts).reshape(-1, STATIONS)

    def part(self, first: int, end: int) -> "Events":
        starts = self.starts[first * STATIONS : end * STATIONS + 1]
        own = slice(*np.searchsorted(self.index[1], starts[[0, -1]]))
        points = self.points[starts[0] : starts[-1]]
        return Events(points, starts - starts[0], self.index[:, own] - starts[0], self.logits[own])

    def then(self, later: "Events") -> "Events":
        return Events(
            np.vstack([self.points, later.points]),
            np.append(self.starts, later.starts[1:] + len(self.points)),
            np.hstack([self.index, later.index + len(self.points)]),
            np.append(self.logits, later.logits),
        )

    def places(self, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the event and station of some hits, and their numbers there."""
        cell = np.searchsorted(self.starts, hits, "right") - 1
        return cell // STATIONS, cell % STATIONS, hits - self.starts[cell]


def field_map(fixed: FixedPerceptron, search: Search, hardware: Hardware, threshold: float) -> FieldMap:
    """A hit of every station is too much for a DMA's word, so there it takes two."""
    hit = (
        Field("x", OFFSET_BITS, "x in mm, times 256", signed=True, scale=Scale(8)),
        Field("y", OFFSET_BITS, "y in mm, times 256", signed=True, scale=Scale(8)),
        Field("z", Z_BITS, "z in mm, times 32", signed=True, scale=Scale(5)),
    )
    capacity = STATIONS * search.max_station_hits
    fold = 2 if hardware.interface.dma else 1
    hits = Stream(
        name=HITS, lanes=STATIONS // fold, fields=hit, keep=True, capacity=capacity, first_layer=0, fold=fold
    )
    rounds, lanes = schedule(STATIONS, hardware.lanes).shape
    scores = score_stream(lanes, fixed.logit)
    triplet = (
        *scores.fields,
        Field("station", 8, "that of the middle hit"),
        Field("hit_a", NUMBER_BITS, "the first hit: its row of the event, from 0, in the station before"),
        Field("hit_b", NUMBER_BITS, "the middle hit, in `station`"),
        Field("hit_c", NUMBER_BITS, "the last hit, in the station after"),
    )
    triplets = scores.model_copy(update={"name": "m_triplets", "fields": triplet})
    limits = {
        "max_station_hits": search.max_station_hits,
        "max_kink": kink_limit(search),
        "answer_rounds": rounds,
    }
    constants = limits | {"logit_cut": fixed.logit_cut(threshold), "model_id": fixed.checksum}
    return FieldMap(core=NAME, streams=(hits, triplets), constants=constants)


def round_words(fields: FieldMap, counts: np.ndarray) -> np.ndarray:
    """Return the output words of each event and round: the hits of its fullest station, and at least one."""
    stations = schedule(STATIONS, fields.streams[-1].lanes)
    fullest = (counts[:, stations] * (stations != IDLE)).max(axis=2)
    return fullest.clip(1, fields.constants["max_station_hits"])


def _empty_words(stream: Stream, lengths: np.ndarray) -> Words:
    words = stream.packets(np.zeros(len(stream.fields), np.int64), lengths * stream.lanes)
    return words._replace(keep=np.zeros_like(words.keep))


def hit_words(fields: FieldMap, events: Events) -> Words:
    stream = fields.streams[0]
    words = _empty_words(stream, events.counts.max(axis=1).clip(1) * stream.fold)
    event, station, number = events.places(np.arange(len(events.points)))
    word, lane = np.divmod(words.starts[event] * stream.lanes + number * STATIONS + station, stream.lanes)
    words.records[word, lane] = events.points
    words.keep[word, lane] = True
    return words


def triplet_words(fields: FieldMap, events: Events) -> Words:
    stream = fields.streams[-1]
    lengths = round_words(fields, events.counts)
    words = _empty_words(stream, lengths.sum(axis=1))
    event, station, number = events.places(events.index)
    stations = schedule(STATIONS, stream.lanes).ravel().tolist()
    place = np.array([IDLE, *map(stations.index, range(1, STATIONS - 1))])[station[1]]
    round_, lane = np.divmod(place, stream.lanes)
    word = (lengths.cumsum().reshape(lengths.shape) - lengths)[event[1], round_] + number[1]
    words.records[word, lane] = np.column_stack([events.logits, station[1], *number])
    words.keep[word, lane] = True
    words.user[word, lane] = events.logits >= fields.constants["logit_cut"]
    return words


def stream_events(bench: Bench, events: Events, stall_percent: int = STALL_PERCENT) -> Streamed:
    """Send the events' hits, and expect their triplets."""
    expected = triplet_words(bench.field_map, events)

    def name_of(word: int, lane: int) -> str:
        event = expected.packet[word]
        return f"lane {lane} of word {word - expected.starts[event]} of event {event}"

    return bench.run([hit_words(bench.field_map, events)], expected, name_of, stall_percent)


def read_triplets(words: Words, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `index` and the `logits` that the core's answer holds."""
    logits, station, *numbers = words.records[words.keep].T
    cell = words.packet[np.nonzero(words.keep)[0]] * STATIONS + station
    index = np.array([starts[cell + step] + number for step, number in enumerate(numbers, -1)])
    order = np.argsort(index[1])
    return index[:, order], logits[order]
