"""All of a customer's records must be in one partition, or each would hold a part of them.

The part with the old events would look silent. So with several partitions, a record that may be in
the wrong one is rejected.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress, repeat
from typing import cast

import numpy as np
from confluent_kafka import murmur2

from stream_nb.columns.batch import Batch, key_form, key_id
from stream_nb.columns.events import picked
from stream_nb.columns.ids import are_the_ids, hash_ids
from stream_nb.features.customer_store import CustomerStore
from stream_nb.features.names import identities
from stream_nb.state.partitioned import Partitioned

_SAMPLE = 64  # customers; fewer may fit a partitioner by chance

Partitioner = Callable[[bytes, int], int]

_PARTITIONERS: dict[str, Partitioner] = {
    "Java's partitioner": murmur2,
    "librdkafka's default partitioner": lambda key, width: zlib.crc32(key) % width,
}


class Placement:
    def __init__(self, keyed: bool, stores: Partitioned[CustomerStore]) -> None:
        """`keyed` says that the key is the id."""
        self._keyed, self._stores = keyed, stores
        self.width = 1  # the input's partition count
        self._usual: dict[int, str | None] = {}  # each partition's partitioner, if we know it
        self._forms: Counter[bytes] = Counter()  # in which keys have come

    def screen(self, batch: Batch) -> Batch:
        if self._keyed or self.width > 1:
            detail = "the record has no key; key it by its id"
            batch = batch.reject(batch.keyless(), "bad_id", detail)
        if self.width == 1 or not batch.events:
            return batch
        batch = self._in_the_usual_form(batch)
        keys, ids = _of_events(batch, batch.keys), batch.events.ids
        if not self._keyed and not are_the_ids(keys, ids):
            detail = "the record's key is not its id; key it by its id, or unset events.id"
            batch = batch.reject(hash_ids(map(key_id, keys)) != hash_ids(ids), "bad_id", detail)
        keys = _of_events(batch, batch.sent_keys or batch.keys)
        numbers, wrong = (
            batch.partition_numbers()[batch.events.positions],
            np.zeros(len(keys), bool),
        )
        seen = set(numbers.tolist())
        for number in seen - self._usual.keys():
            self._learn(number, list(compress(keys, numbers == number)), not batch.sent_keys)
        for name in filter(None, set(map(self._usual.get, seen))):
            placed = np.fromiter(map(_PARTITIONERS[name], keys, repeat(self.width)), int, len(keys))
            checked = np.isin(numbers, [n for n in seen if self._usual.get(n) == name])
            wrong |= checked & (placed != numbers)
        detail = "the record is in another partition than its key's; use one partitioner everywhere"
        return batch.reject(wrong, "bad_id", detail)

    def _in_the_usual_form(self, batch: Batch) -> Batch:
        """One id, serialized in two ways, is two keys to a partitioner."""
        if not batch.sent_keys and not any(self._forms):
            self._forms[b""] += len(batch.events)
            return batch
        keys = _of_events(batch, batch.keys)
        forms = list(
            map(key_form, _of_events(batch, batch.sent_keys or batch.keys), keys, strict=True)
        )
        self._forms.update(forms)
        if len(self._forms) > _SAMPLE:
            self._forms = Counter(dict(self._forms.most_common(_SAMPLE // 2)))
        [(usual, _)] = self._forms.most_common(1)
        detail = "the record's key is not serialized like most; use one key serializer everywhere"
        return batch.reject(np.array([form != usual for form in forms]), "bad_id", detail)

    def _learn(self, number: int, new: list[bytes], are_plain: bool) -> None:
        """From the partition's first customers. If many fit neither, the partitioner is custom."""
        stored = identities(self._stores[number].some_names(_SAMPLE))[1] if are_plain else []
        keys = list(dict.fromkeys([*stored, *new]))[:_SAMPLE]
        if len(keys) == _SAMPLE:
            fits = np.array(
                [[p(key, self.width) == number for key in keys] for p in _PARTITIONERS.values()]
            )
            best = list(_PARTITIONERS)[fits.sum(1).argmax()]
            self._usual[number] = best if fits.any(0).mean() > 0.95 else None


def _of_events(batch: Batch, given: Sequence[bytes | None] | None) -> list[bytes]:
    keys = cast(list[bytes], given)
    return keys if len(keys) == len(batch.events) else picked(keys, batch.events.positions)
