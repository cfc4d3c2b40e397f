"""Whether labels land in the same partition as their events.

If they do not, a churner's prediction waits in vain and would be learned as a stayer. For each
partition we keep the facts that held for all its recent events, and for all its recent labels.
"""

import zlib
from collections.abc import Collection, Iterable

import numpy as np
from confluent_kafka import murmur2

from stream_nb.columns.batch import Batch, key_form, key_id
from stream_nb.columns.rows import Mask
from stream_nb.columns.values import spell
from stream_nb.labels.watermark.reports import Facts, LabelReport

_PARTITIONERS = {"murmur2": "Java's partitioner", "crc32": "librdkafka's default partitioner"}
_RECOVERY = 32  # records in a row for which a broken fact must hold again
_FEW = 16  # so few may fit a partitioner by chance
_FORM, _MIXED = "form ", "form mixed"  # of keys that are not plain text


class _Streaks:
    def __init__(self, facts: Facts | None) -> None:
        self._seen = 0 if facts is None or "few" in facts else _FEW
        self._streaks = {
            fact: _RECOVERY if facts is None or fact in facts else 0
            for fact in ("keyed", "key_is_id", *_PARTITIONERS)
        }
        self._form: Facts | None = None if facts is None else _forms(facts)
        self._same_form = _RECOVERY

    def add(self, batch: Batch, row: int, number: int, width: int) -> None:
        at = batch.events.positions[row]
        key = batch.keys[at] if batch.keys else None
        sent = (batch.sent_keys[at] if batch.sent_keys else key) or b""
        if key:
            wrapping = key_form(sent, key)
            form = frozenset([f"{_FORM}{zlib.crc32(wrapping)}"] if wrapping else [])
            self._same_form = self._same_form + 1 if self._form in (None, form) else 0
            self._form = form
        self._seen += 1
        holds = key and {
            "keyed": True,
            "key_is_id": spell(key_id(key)) == spell(batch.events.ids[row]),
            "murmur2": murmur2(sent, width) == number,
            "crc32": zlib.crc32(sent) % width == number,
        }
        for fact, streak in self._streaks.items():
            self._streaks[fact] = streak + 1 if holds and holds[fact] else 0

    def facts(self) -> Facts:
        held = {fact for fact, streak in self._streaks.items() if streak >= _RECOVERY}
        held |= (self._form or set()) if self._same_form >= _RECOVERY else {_MIXED}
        return frozenset(held | {"few"} if self._seen < _FEW else held)


class KeyCheck:
    """The facts of events, or of labels, in each partition that this replica owns."""

    def __init__(self, width: int, known: dict[int, Facts | None], sample: int) -> None:
        """`known` is from the last owner. Up to `sample` records of a batch are checked."""
        self._width, self._known, self._sample = width, known, sample
        self._streaks: dict[int, _Streaks] = {}

    def observe(self, batch: Batch, chosen: Mask) -> None:
        if self._width == 1 or not (batch.keys and batch.partitions):
            return
        index = np.flatnonzero(chosen)
        for row in index[:: 1 + len(index) // self._sample].tolist():
            number = batch.partitions[batch.events.positions[row]]
            if number not in self._streaks:
                self._streaks[number] = _Streaks(self._known.get(number))
            self._streaks[number].add(batch, row, number, self._width)

    def facts(self, number: int) -> Facts | None:
        return self._streaks[number].facts() if number in self._streaks else self._known.get(number)


def mismatch(reports: Collection[LabelReport]) -> str | None:
    """How events and labels are placed differently, if they are."""
    events = _common(report.event_keying for report in reports)
    labels = _common(report.label_keying for report in reports)
    if events is None or labels is None:
        return None
    if "keyed" not in events & labels:
        return f"some {'labels' if 'keyed' in events else 'events'} have no key"
    if "key_is_id" in events ^ labels:
        return f"only the {'events' if 'key_is_id' in events else 'labels'} are keyed by their id"
    if _forms(events) != _forms(labels) or _MIXED in events:
        return "the keys of events and labels are not serialized alike"
    by_events, by_labels = (facts.intersection(_PARTITIONERS) for facts in (events, labels))
    if by_events & by_labels or (not by_events and (not by_labels or "few" in labels)):
        return None  # the same partitioner, or one unknown to us on both sides
    return f"events are placed by {_named(by_events)} and labels by {_named(by_labels)}"


def _forms(facts: Facts) -> Facts:
    return frozenset(fact for fact in facts if fact.startswith(_FORM))


def _common(facts: Iterable[Facts | None]) -> Facts | None:
    known = [held for held in facts if held is not None]
    return frozenset.intersection(*known) if known else None


def _named(partitioners: Facts) -> str:
    return _PARTITIONERS[min(partitioners)] if partitioners else "another partitioner"
