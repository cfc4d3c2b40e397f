"""A batch's records as the join sees them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.batch import NO_TIME, Batch, EventId, key_id
from stream_nb.columns.jit import compiled
from stream_nb.columns.rows import MISSING, Codes, Ints, Mask
from stream_nb.columns.values import spell

MAX_FUTURE_MS = 3_600_000


class JoinRecords(NamedTuple):
    """Events, labels and tombstones, in order. A tombstone has neither features nor a label."""

    positions: Ints  # in the batch's records
    ids: Ints  # hashed
    keys: Ints  # the record's key, hashed; the id where there is none
    times: Ints
    labels: Ints  # a class's code, or MISSING
    rows: Ints  # the place among the events that have features, or MISSING

    def take(self, index: Ints | Mask | slice) -> JoinRecords:
        return JoinRecords(*(column[index] for column in self))

    def before(self, position: int) -> JoinRecords:
        return self.take(slice(np.searchsorted(self.positions, position)))

    def by_partition(self, batch: Batch) -> Iterator[tuple[int, JoinRecords]]:
        numbers = np.fromiter(batch.partitions or repeat(0), np.int64, len(batch))[self.positions]
        order = np.argsort(numbers, kind="stable")
        numbers, grouped = numbers[order], self.take(order)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for start, end in pairwise([*starts, len(order)]):
            yield int(numbers[start]), grouped.take(slice(start, end))


NO_RECORDS = JoinRecords(*[np.arange(0)] * len(JoinRecords._fields))


def screen(batch: Batch, keyed: bool, now: float) -> Batch:
    """Reject what cannot be joined. `keyed` says that the record's key is the id."""
    detail = "the event has no time, which labels.wait needs; set events.time"
    batch = batch.reject(batch.events.times == NO_TIME, "bad_time", detail)
    future = batch.events.times > now * 1000 + MAX_FUTURE_MS
    batch = batch.reject(future, "bad_time", "the time is over an hour in the future")
    if keyed:
        detail = "the label has no id; give its record a key, or set events.id"
        batch = batch.reject(~batch.events.has_features & _keyless(batch), "bad_id", detail)
    return batch


def gather(batch: Batch, labels: Codes, keyed: bool) -> JoinRecords:
    events, given = batch.events, batch.keys
    ids = keys = hash_ids(events.ids)
    if given and not keyed and not _are_the_ids(given, events.ids):
        own = map(given.__getitem__, events.positions.tolist())
        keys = np.where(_keyless(batch), ids, hash_ids([key_id(key or b"") for key in own]))
    rows = np.where(events.has_features, np.cumsum(events.has_features) - 1, MISSING)
    records = JoinRecords(events.positions, ids, keys, events.times, labels.astype(np.int64), rows)
    if given and keyed:  # no label can name an event without a key, so it does not wait
        records = records.take(~_keyless(batch) | (labels != MISSING))
    erased = {at: key_id(key) for at in batch.tombstones if given and (key := given[at])}
    if not erased:
        return records
    ids, nothing = hash_ids(erased.values()), np.full(len(erased), MISSING)
    erasures = JoinRecords(np.array(list(erased)), ids, ids, nothing, nothing, nothing)
    records = JoinRecords(*map(np.concatenate, zip(records, erasures, strict=True)))
    return records.take(np.argsort(records.positions))


def _are_the_ids(keys: Sequence[Any], ids: list[EventId]) -> bool:
    """A quick test for the usual case, which spares hashing the keys."""
    return all(keys) and b"\n".join(keys) == "\n".join(map(str, ids)).encode(errors="replace")


def _keyless(batch: Batch) -> Mask:
    if not batch.keys or all(batch.keys):
        return np.full(len(batch.events), not batch.keys)
    return np.array([not key for key in batch.keys])[batch.events.positions]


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

    It hashes the time too. Otherwise the same ids would be learned last each day, and a model that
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
