"""A batch's records as the join sees them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import NEVER, Batch, key_id
from stream_nb.columns.ids import are_the_ids, hash_ids, hash_keys
from stream_nb.columns.rows import MISSING, Codes, Ints, Mask


class JoinRecords(NamedTuple):
    """Events, labels and tombstones, in order. A tombstone has neither features nor a label."""

    positions: Ints  # in the batch's records
    ids: Ints  # hashed
    keys: Ints  # the record's key, hashed; the id where there is none
    times: Ints
    labels: Ints  # a class's code, or MISSING
    rows: Ints  # the place among the events that have features, or MISSING
    labels_until: Ints  # as in `Events`

    def take(self, index: Ints | Mask | slice) -> JoinRecords:
        return JoinRecords(*(column[index] for column in self))

    def before(self, position: int) -> JoinRecords:
        return self.take(slice(np.searchsorted(self.positions, position)))

    def by_partition(self, batch: Batch) -> Iterator[tuple[int, JoinRecords]]:
        numbers = batch.partition_numbers()[self.positions]
        order = np.argsort(numbers, kind="stable")
        numbers, grouped = numbers[order], self.take(order)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
        for start, end in pairwise([*starts, len(order)]):
            yield int(numbers[start]), grouped.take(slice(start, end))


NO_RECORDS = JoinRecords(*[np.arange(0)] * len(JoinRecords._fields))


def screen(batch: Batch, keyed: bool, now: int) -> Batch:
    """Reject what cannot be joined. `keyed` says that the record's key is the id."""
    batch = batch.reject_untimely(now, "labels.wait")
    if keyed:
        detail = "the label has no id; give its record a key, or set events.id"
        batch = batch.reject(~batch.events.has_features & batch.keyless(), "bad_id", detail)
    return batch


class Implied(NamedTuple):
    """Entries that events stand for, by matching a filter."""

    labels: Codes  # for each event, the entry's code, or MISSING for none
    shift: int  # from the event's time to the entry's


def gather(
    batch: Batch, labels: Codes, implied: list[Implied], keyed: bool, unknown: int, now: int
) -> JoinRecords:
    """`unknown` is the class that stands for a label that cannot be used, or MISSING.

    Release 0.1.0 stored keys as it did ids, so that different keys could be alike. A tombstone
    therefore also erases what is stored in that form, and a label makes its class unknown.
    """
    events, given, hashed = batch.events, batch.keys, hash_keys if keyed else hash_ids
    ids = keys = hashed(events.ids)
    if given and not keyed and not are_the_ids(given, events.ids):
        own = map(given.__getitem__, events.positions.tolist())
        keys = np.where(batch.keyless(), ids, hash_keys([key_id(key or b"") for key in own]))
    rows = np.where(events.has_features, np.cumsum(events.has_features) - 1, MISSING)
    until = np.full(len(ids), NEVER) if events.labels_until is None else events.labels_until
    columns = events.times, labels.astype(np.int64), rows, until
    records = JoinRecords(events.positions, ids, keys, *columns)
    named = ~without_id(batch) if keyed else np.ones(len(ids), np.bool_)
    itself = named & (events.has_features | (labels != MISSING))
    parts = [records if itself.all() else records.take(itself)]
    dated = events.times if events.label_times is None else events.label_times
    for codes, shift in implied:
        columns = dated + shift, codes.astype(np.int64), np.full(len(ids), MISSING), until
        entries = JoinRecords(events.positions, ids, keys, *columns)
        parts.append(entries.take(named & (codes != MISSING)))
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
    return batch.keyless() & unlabelled & bool(batch.keys)


def _unscored(positions: Sequence[int] | Ints, ids: Ints, time: int, label: int) -> JoinRecords:
    columns = (np.full(len(ids), value) for value in (time, label, MISSING, NEVER))
    return JoinRecords(np.array(positions, np.int64), ids, ids, *columns)


def rank(ids: Ints, times: Ints) -> Ints:
    """The order in which examples that fall due together are learned.

    It hashes the time too. Otherwise the same ids would be learned last each day, and a model that
    favours recent examples would lean their way for weeks.
    """
    mixed: Ints = (ids + times * 0x2545F4914F6CDD1D) * 0x5851F42D4C957F2D
    return (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D
