"""A batch's records as the join sees them."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.events.batch import NO_TIME, EventId, Events, Records, Rejection
from stream_nb.events.decoder import key_id
from stream_nb.jit import compiled
from stream_nb.model.names import spell
from stream_nb.model.rows import MISSING, Codes, Ints, Mask

MAX_FUTURE_MS = 3_600_000


class Arrivals(NamedTuple):
    """Events, labels and tombstones, in order. A tombstone has neither features nor a label."""

    positions: Ints  # in the batch's records
    ids: Ints  # hashed
    keys: Ints  # the record's key, hashed; the id where there is none
    times: Ints
    labels: Ints  # a class's code, or MISSING
    rows: Ints  # the place among the events that have features, or MISSING

    def take(self, index: Ints | Mask | slice) -> Arrivals:
        return Arrivals(*(column[index] for column in self))

    def before(self, position: int) -> Arrivals:
        return self.take(slice(np.searchsorted(self.positions, position)))

    def by_partition(self, records: Records) -> Iterator[tuple[int, Arrivals]]:
        numbers = np.fromiter(records.partitions or repeat(0), np.int64, len(records))
        numbers = numbers[self.positions]
        order = np.argsort(numbers, kind="stable")
        numbers, grouped = numbers[order], self.take(order)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for start, end in pairwise([*starts, len(order)]):
            yield int(numbers[start]), grouped.take(slice(start, end))


NO_ARRIVALS = Arrivals(*[np.arange(0)] * len(Arrivals._fields))


def screen(events: Events, records: Records, keyed: bool, into: list[Rejection]) -> Events:
    """Reject what cannot be joined. `keyed` says that the record's key is the id."""
    detail = "the event has no time, which labels.wait needs; set events.time"
    events = events.reject(events.times == NO_TIME, "bad_time", detail, into)
    future = events.times > time.time() * 1000 + MAX_FUTURE_MS
    events = events.reject(future, "bad_time", "the time is over an hour in the future", into)
    if keyed:
        detail = "the label has no id; give its record a key, or set events.id"
        nameless = ~events.has_features & _keyless(events, records)
        events = events.reject(nameless, "bad_id", detail, into)
    return events


def gather(
    events: Events, labels: Codes, tombstones: list[int], records: Records, keyed: bool
) -> Arrivals:
    ids = keys = hash_ids(events.ids)
    if records.keys and not keyed and not _are_the_ids(records.keys, events.ids):
        given = map(records.keys.__getitem__, events.positions.tolist())
        keys = hash_ids([key_id(key) if key else "" for key in given])
        keys = np.where(_keyless(events, records), ids, keys)
    rows = np.where(events.has_features, np.cumsum(events.has_features) - 1, MISSING)
    arrivals = Arrivals(events.positions, ids, keys, events.times, labels.astype(np.int64), rows)
    if records.keys and keyed:  # no label can name an event without a key, so it does not wait
        arrivals = arrivals.take(~_keyless(events, records) | (labels != MISSING))
    erased = {at: key_id(key) for at in tombstones if records.keys and (key := records.keys[at])}
    if not erased:
        return arrivals
    ids, nothing = hash_ids(erased.values()), np.full(len(erased), MISSING)
    erasures = Arrivals(np.array(list(erased)), ids, ids, nothing, nothing, nothing)
    arrivals = Arrivals(*map(np.concatenate, zip(arrivals, erasures, strict=True)))
    return arrivals.take(np.argsort(arrivals.positions))


def _are_the_ids(keys: Sequence[Any], ids: list[EventId]) -> bool:
    """A quick test for the usual case, which spares hashing the keys."""
    return all(keys) and b"\n".join(keys) == "\n".join(map(str, ids)).encode(errors="replace")


def _keyless(events: Events, records: Records) -> Mask:
    if not records.keys or all(records.keys):
        return np.full(len(events), not records.keys)
    return np.array([not key for key in records.keys])[events.positions]


def hash_ids(ids: Iterable[EventId]) -> Ints:
    """64 bits for each id, whatever its JSON type. They are stored, so they can never change."""
    texts = list(map(str.strip, map(str, ids)))
    if ".0" in "".join(texts):
        texts = list(map(spell, texts))
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    hashes = np.fromiter(map(len, texts), np.uint64, len(texts))
    _hash(characters, hashes)
    return hashes.view(np.int64)


def rank(ids: Ints, times: Ints) -> Ints:
    """The order in which examples that fall due together are learned.

    It hashes the time too. Otherwise the same ids would end each day's wave, and a model that
    favours recent examples would lean their way for weeks.
    """
    mixed: Ints = (ids + times * 0x2545F4914F6CDD1D) * 0x5851F42D4C957F2D
    return (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D


@compiled
def _hash(characters: NDArray[np.uint32], lengths: NDArray[np.uint64]) -> None:
    """Replace each text's length with its hash: a round of SplitMix64 for each character."""
    start = 0
    for at in range(len(lengths)):
        end = start + np.int64(lengths[at])
        state = np.uint64(0)
        for place in range(start, end):
            state += np.uint64(characters[place]) + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        lengths[at] = state
        start = end  # type: ignore[assignment]
