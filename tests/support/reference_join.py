"""A slow label join that keeps everything in lists, and a driver that runs the real one."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import batched, combinations, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from stream_nb.columns.batch import FOREVER
from stream_nb.columns.ids import hash_ids
from stream_nb.config import Config
from stream_nb.engine.engine import Engine
from stream_nb.formats.deserializer import Records
from stream_nb.labels.join.join_records import rank
from stream_nb.labels.watermark.watermark import newest_event, newest_label
from tests.support.events import deserialize


class Record(NamedTuple):
    """An event if it has `x`, a label if it has `label`, and a tombstone with neither."""

    id: str
    time: int = 0
    x: float | None = None
    label: str | None = None
    partition: int = 0
    key: str | None = None  # default: the id


class Advance(NamedTuple):
    partition: int
    time: int
    idle: bool


class Hold(NamedTuple):
    partition: int
    limit: int | None


@dataclass
class _Example:
    record: Record
    label: Record | None = None
    waiting: bool = True


@dataclass
class _Partition:
    examples: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    all_labels: list = field(default_factory=list)
    event_times: list = field(default_factory=list)
    label_clock: float = -math.inf
    hold: float = math.inf
    due_until: float = -math.inf
    idle: bool = False


def _label_times(part):
    """Those that two labels in a row, of different ids, have reached."""
    return [min(a.time, b.time) for a, b in pairwise(part.all_labels) if a.id != b.id]


def _rank(example):
    return rank(hash_ids([example.record.id]), np.array([example.record.time]))[0]


class ReferenceJoin:
    """`story` gets ("scored", x) and ("learned", x, label), in order."""

    def __init__(self, wait, grace, min_gap, default):
        self.wait, self.grace, self.min_gap, self.default = wait, grace, min_gap, default
        self.partitions = defaultdict(_Partition)
        self.story = []
        self.outcomes = Counter()

    @property
    def waiting(self):
        return sum(e.waiting for part in self.partitions.values() for e in part.examples)

    def apply(self, step):
        part = self.partitions[step.partition]
        if isinstance(step, Advance):
            part.label_clock, part.idle = max(part.label_clock, step.time), step.idle
        elif isinstance(step, Hold):
            part.hold = math.inf if step.limit is None else step.limit
        else:
            self._record(part, step)
        self._fall_due(part)

    def finish(self):
        times = [time for part in self.partitions.values() for time in _label_times(part)]
        last = [part.all_labels[-1].time for part in self.partitions.values() if part.all_labels]
        times += map(min, combinations(last, 2))
        for part in self.partitions.values() if times else ():
            part.label_clock, part.idle = max(part.label_clock, *times), True
        self._fall_due(*self.partitions.values())

    def _record(self, part, record):
        if record.x is not None:
            self.story.append(("scored", record.x))
            part.event_times.append(record.time)
            part.label_clock = max([part.label_clock, *_label_times(part)])
            part.idle = False
        if record.label is not None:
            part.all_labels.append(record)
            self._label(part, record)
        elif record.x is not None:
            self._event(part, record)
        else:
            self._erase(part, record.id)

    def _covers(self, label, event):
        return label.id == event.id and label.time - self.wait <= event.time <= label.time

    def _label(self, part, label):
        covered = [e for e in part.examples if self._covers(label, e.record)]
        waiting = [e for e in covered if e.waiting]
        known = any((k.id, k.time, k.label) == label[:2] + label[3:4] for k in part.labels)
        if label.x is not None and not waiting:
            self.story.append(("learned", label.x, label.label))
        elif known and label.time > part.due_until:
            self.outcomes["repeated"] += 1
        elif waiting:
            self.outcomes["matched"] += 1
        elif label.time - self.wait <= part.due_until or (covered and self.default):
            self.outcomes["late"] += 1
        else:
            self.outcomes["repeated" if covered else "unmatched"] += 1
        if not known:
            part.labels.append(label)
        if self.default is None:
            for example in sorted(waiting, key=lambda e: e.record.time)[::-1]:
                self._learn(example, label.label)

    def _event(self, part, event):
        others = [e.record.time for e in part.examples if e.record.id == event.id]
        if event.time <= part.due_until:
            self.outcomes["too_old"] += 1
        elif any(abs(time - event.time) < self.min_gap for time in others):
            self.outcomes["thinned"] += 1
        else:
            part.examples.append(_Example(event))
            if labels := self._labels_for(part, event):
                self.outcomes["early"] += 1
                if self.default is None:
                    self._learn(part.examples[-1], labels[0].label)

    def _labels_for(self, part, event):
        """Oldest first; those of one time in order of arrival."""
        return sorted((k for k in part.labels if self._covers(k, event)), key=lambda k: k.time)

    def _erase(self, part, key):
        erased = [e for e in part.examples if key in (e.record.id, e.record.key)]
        self.outcomes["erased"] += sum(e.waiting for e in erased)
        part.examples = [e for e in part.examples if key not in (e.record.id, e.record.key)]
        part.labels = [k for k in part.labels if key not in (k.id, k.key)]

    def _due(self, part):
        pairs = zip(part.event_times, part.event_times[1:], strict=False)
        event_clock = max(map(min, pairs), default=-math.inf)
        label_clock, span = min(part.label_clock, part.hold), self.wait + self.grace
        part.due_until = max(part.due_until, min(label_clock, event_clock) - span)
        cutoff = max(part.due_until, label_clock - span) if part.idle else part.due_until
        return [e for e in part.examples if e.waiting and e.record.time <= cutoff]

    def _fall_due(self, *parts):
        for example in sorted((e for part in parts for e in self._due(part)), key=_rank):
            part = self.partitions[example.record.partition]
            if labels := self._labels_for(part, example.record):
                self._learn(example, labels[-1].label)
            elif self.default is None:
                self.outcomes["expired"] += 1
                example.waiting = False
            else:
                self.outcomes["defaulted"] += 1
                self._learn(example, self.default)

    def _learn(self, example, label):
        example.waiting = False
        self.story.append(("learned", example.record.x, label))


def join_config(features=None, model=None, events=None, **labels):
    """Durations given as numbers are milliseconds. Times come from the records' timestamps."""
    labels = {k: f"{v}ms" if isinstance(v, int) else v for k, v in labels.items()}
    return Config.model_validate(
        {
            "events": events or {"id": "id", "label": "label"},
            "features": features or {"x": "numeric"},
            "model": model or {},
            "labels": labels or None,
        }
    )


def to_records(batch):
    values = [
        None
        if r.x is None and r.label is None
        else json.dumps({"id": r.id, "x": r.x, "label": r.label}).encode()
        for r in batch
    ]
    keys = [str(r.key or r.id).encode() for r in batch]
    return Records(values, int, keys, [r.time for r in batch], [r.partition for r in batch])


class Driver:
    """Runs an engine as the service does, and writes the same story as `ReferenceJoin`."""

    def __init__(self, config, changelog=False, model=None, partitions=(0, 1, 2), delay=0):
        self.config, self.engine = config, Engine(config, model, delay=delay, changelog=changelog)
        self.join = self.engine.join
        self.story, self.results, self.log = [], [], []
        self.outcomes = Counter()
        self.after_call = lambda: None
        for partition in partitions if self.join else ():
            self.control(Hold(partition, None))

    def control(self, step):
        watermark = self.join.partitions[step.partition].watermark
        if isinstance(step, Advance):
            watermark.advance(step.time, step.idle)
        else:
            watermark.unread = FOREVER if step.limit is None else step.limit

    def newest(self):
        """The times of the newest event and label."""
        watermarks = [part.watermark for part in self.join.partitions]
        return newest_event(watermarks), newest_label(watermarks)

    @property
    def learned(self):
        return [line[1:] for line in self.story if line[0] == "learned"]

    def play(self, steps, batch_size=10_000):
        batch = []
        for step in steps:
            if isinstance(step, Record):
                batch.append(step)
                if len(batch) < batch_size:
                    continue
            self.feed(to_records(batch))
            batch = []
            if isinstance(step, Advance | Hold):
                self.control(step)
                self.feed(to_records([]))
        self.feed(to_records(batch))
        return self

    def feed(self, records):
        records = deserialize(self.config, records)
        while True:
            outcome = self.engine.process(records)
            self.note(outcome)
            self.after_call()
            records = records.after(len(outcome.batch))
            if not records and not self.engine.busy:
                return self

    def finish(self):
        for outcome in self.engine.finish():
            self.note(outcome)
        return self

    def note(self, outcome):
        """A score's model version says where it stands among the examples learned."""
        learned = outcome.learned
        first = self.engine.model.version - len(learned)
        xs = outcome.scored.examples.rows.numbers[:, 0].tolist()
        lines = [(v, ("scored", x)) for v, x in zip(outcome.scores.versions, xs, strict=True)]
        for at, code in enumerate(learned.labels):
            x = float(learned.rows.numbers[at, 0])
            lines.append((first + at + 0.5, ("learned", x, learned.names[code])))
        self.story += [line for _, line in sorted(lines, key=lambda pair: pair[0])]
        self.results.append(outcome)
        self.outcomes += outcome.label_outcomes
        if self.join:
            self.log += changes(self.join)

    def restore(self, log, poll=1):
        for records in batched(log, poll, strict=False):
            for number, own in groupby(sorted(records, key=itemgetter(0)), itemgetter(0)):
                _, keys, values = zip(*own, strict=True)
                self.join.partitions[number].restore(keys, values)
        return self

    def served(self):
        """The probabilities of each prediction, by class name."""
        return [
            dict(zip(o.scores.classes[:known], row, strict=False))
            for o in self.results
            for known, row in zip(o.scores.known, o.scores.probabilities.tolist(), strict=True)
        ]

    def evaluations(self):
        """The true class, the predicted one, and the probability served for the true one."""
        return [
            (j.classes[actual], j.classes[predicted], float(row[actual]))
            for j in (outcome.evaluations for outcome in self.results)
            for actual, predicted, row in zip(j.actual, j.predicted, j.probabilities, strict=True)
        ]


def changes(join):
    """As (partition, key, value)."""
    return [(n, *record) for n, own in join.partitions.changes().items() for record in own.items()]


def compacted(log):
    """What is left of a changelog once Kafka has compacted it and dropped its tombstones."""
    last = {(partition, key): at for at, (partition, key, _) in enumerate(log)}
    return [log[at] for at in sorted(last.values()) if log[at][2] is not None]
