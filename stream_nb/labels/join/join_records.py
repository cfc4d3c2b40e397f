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


def screen(batch: Batch, keyed: bool, now: int) -> Batch:
    """Reject what cannot be joined. `keyed` says that the record's key is the id."""
    detail = "the event has no time, which labels.wait needs; set events.time"
    batch = batch.reject(batch.events.times == NO_TIME, "bad_time", detail)
    latest, detail = now + MAX_FUTURE_MS, "the time is over an hour in the future"
    batch = batch.reject(batch.events.times > latest, "bad_time", detail)
    if future := {at for at, time in batch.statements.items() if time > latest}:
        batch = batch.reject_statements(future, "bad_time", detail)
    if keyed:
        detail = "the label has no id; give its record a key, or set events.id"
        batch = batch.reject(~batch.events.has_features & _keyless(batch), "bad_id", detail)
    return batch


def gather(batch: Batch, labels: Codes, keyed: bool, unknown: int, now: int) -> JoinRecords:
    """`unknown` is the class that stands for a label that cannot be used, or MISSING.

    Release 0.1.0 stored keys as it did ids, so that different keys could be alike. A tombstone
    therefore also erases what is stored in that form, and a label makes its class unknown.
    """
    events, given, hashed = batch.events, batch.keys, hash_keys if keyed else hash_ids
    ids = keys = hashed(events.ids)
    if given and not keyed and not _are_the_ids(given, events.ids):
        own = map(given.__getitem__, events.positions.tolist())
        keys = np.where(_keyless(batch), ids, hash_keys([key_id(key or b"") for key in own]))
    rows = np.where(events.has_features, np.cumsum(events.has_features) - 1, MISSING)
    records = JoinRecords(events.positions, ids, keys, events.times, labels.astype(np.int64), rows)
    parts = [records.take(~without_id(batch)) if keyed else records]
    if erased := {at: key_id(key) for at in batch.tombstones if given and (key := given[at])}:
        exact = _unscored(list(erased), hash_keys(erased.values()), MISSING, MISSING)
        spelled = _unscored(list(erased), hash_ids(erased.values()), MISSING, MISSING)
        parts += [exact, spelled.take(spelled.ids != exact.ids)]
    if unknown != MISSING and (rejected := batch.rejected_labels):
        parts.append(_unscored(list(rejected), hashed(rejected.values()), now, unknown))
    if unknown != MISSING and keyed and (labelled := labels != MISSING).any():
        spelled = _unscored(
            events.positions[labelled], hash_ids(events.where(labelled).ids), now, unknown
        )
        parts.append(spelled.take(spelled.ids != ids[labelled]))
    if len(parts) == 1:
        return parts[0]
    records = JoinRecords(*map(np.concatenate, zip(*parts, strict=True)))
    return records.take(np.argsort(records.positions, kind="stable"))


def without_id(batch: Batch) -> Mask:
    """Where the key is the id: the events that no label could name, and which bring none."""
    unlabelled: Mask = batch.events.examples.labels == MISSING
    return _keyless(batch) & unlabelled & bool(batch.keys)


def _unscored(positions: Sequence[int] | Ints, ids: Ints, time: int, label: int) -> JoinRecords:
    times, labels, rows = (np.full(len(ids), value) for value in (time, label, MISSING))
    return JoinRecords(np.array(positions, np.int64), ids, ids, times, labels, rows)


def _are_the_ids(keys: Sequence[Any], ids: list[EventId]) -> bool:
    """A quick test for the usual case, which spares hashing the keys."""
    return all(keys) and b"\n".join(keys) == "\n".join(map(str, ids)).encode(errors="replace")


def _keyless(batch: Batch) -> Mask:
    if not batch.keys or all(batch.keys):
        return np.full(len(batch.events), not batch.keys)
    return np.array([not key for key in batch.keys])[batch.events.positions]


def hash_ids(ids: Iterable[EventId]) -> Ints:
    """An id is the same whatever its JSON type and outer spaces."""
    texts = list(map(str.strip, map(str, ids)))
    return hash_keys(map(spell, texts) if ".0" in "".join(texts) else texts)


def hash_keys(keys: Iterable[EventId]) -> Ints:
    """64 bits for each exact text. They are stored, so they can never change."""
    texts = list(map(str, keys))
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
