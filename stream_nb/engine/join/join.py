"""The join over all of a replica's partitions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_nb.config import Config
from stream_nb.engine.join.arrivals import gather
from stream_nb.engine.join.clocks import FOREVER, NEVER
from stream_nb.engine.join.packing import Codebook, Layout, pack, unpack
from stream_nb.engine.join.partition import Partition, Step
from stream_nb.engine.join.shelf import Shelf
from stream_nb.engine.join.store import Store
from stream_nb.engine.join.walk import Rules
from stream_nb.engine.lessons import Lessons, Served
from stream_nb.engine.outcome import LABEL_OUTCOMES
from stream_nb.events.batch import Events, Records
from stream_nb.model.rows import MISSING, Ints, Rows, recode

WORK = 8_192  # about how many stored rows one call may read


class Plan(NamedTuple):
    records: int  # how many it covers
    steps: list[tuple[Partition, Step]]
    tally: Ints

    @property
    def outcomes(self) -> Counter[str]:
        return +Counter(dict(zip(LABEL_OUTCOMES, self.tally.tolist(), strict=True)))


class LabelJoin:
    """Predictions that wait for labels, by partition number.

    With `journal`, every change is offered by `changes`, work lasts only once `commit` is
    called, and a partition's examples stay put until `activate` and `hold` release them.
    """

    def __init__(self, config: Config, journal: bool) -> None:
        assert config.labels is not None
        self._config = labels = config.labels
        self._keyed = config.events.id is None
        self._schema = config.feature_schema
        self._journal = journal
        self._classes: Codebook[str] = Codebook()
        self._layouts: Codebook[Layout] = Codebook()
        default = MISSING if labels.default is None else self._classes.code(labels.default)
        self._rules = Rules(labels.wait_ms, labels.grace_ms, labels.min_gap_ms, default)
        self._partitions: dict[int, Partition] = {}
        Shelf(labels.directory).close()  # an unusable folder fails now, not at the first event

    @property
    def waiting(self) -> int:
        return sum(part.store.table.waiting for part in self._partitions.values())

    @property
    def classes(self) -> list[str]:
        """The default class and those of stored labels, which the model may not know yet."""
        return self._classes.items

    @property
    def busy(self) -> bool:
        return any(part.untidy or part.has_due() for part in self._active())

    def newest_label_time(self) -> int | None:
        return _newest(part.store.clocks.newest_label for part in self._active())

    def newest_event_time(self) -> int | None:
        clocks = [part.store.clocks for part in self._active()]
        return _newest(max(each.events, each.last_event) for each in clocks)

    def activate(self, partitions: Iterable[int]) -> None:
        """Let examples fall due in these partitions, and in no others."""
        for part in self._partitions.values():
            part.active = False
        for number in partitions:
            self._partition(number).active = True

    def hold(self, partition: int, limit_ms: int | None) -> None:
        """Labels from `limit_ms` on may be unread. None says that none are."""
        limit = FOREVER if limit_ms is None else max(int(limit_ms), NEVER)
        self._partition(partition).hold = limit

    def advance(self, partition: int, label_time_ms: int, idle: bool) -> None:
        """The partition has read all labels up to this time and, if `idle`, all its events."""
        store = self._partition(partition).store
        labels = max(store.clocks.labels, int(label_time_ms))
        store.clocks = replace(store.clocks, labels=labels, idle=bool(idle))

    def finish(self) -> None:
        """No more records will come, so the newest label time counts everywhere."""
        if (newest := self.newest_label_time()) is not None:
            for number, part in self._partitions.items():
                if part.active:
                    self.advance(number, newest, idle=True)

    def changes(self) -> list[tuple[int, bytes, bytes | None]]:
        """The changelog's new records, as (partition, key, value or tombstone)."""
        return [
            (number, key, value)
            for number, part in self._partitions.items()
            for key, value in part.store.changes().items()
        ]

    def restore(
        self, partition: int, keys: Sequence[bytes | None], values: Sequence[bytes | None]
    ) -> None:
        """Apply the changelog's records, in order. `rollback` does not undo this."""
        part = self._partition(partition)
        part.interrupt()
        part.store.restore(keys, values)
        part.commit()

    def commit(self) -> None:
        for part in self._partitions.values():
            part.commit()

    def rollback(self) -> None:
        for part in self._partitions.values():
            part.interrupt()
            part.store.rollback()

    def drop(self, partitions: Iterable[int]) -> None:
        for number in self._partitions.keys() & set(partitions):
            self._partitions.pop(number).store.shelf.close()

    def close(self) -> None:
        self.drop(self._partitions)

    def drain(self) -> Plan | None:
        """Plan to learn examples that are due already. They go before any further record.

        Partitions are merged by rank, or the last one's mix of classes would weigh the most.
        """
        parts = [part for part in self._active() if part.begin()]
        if not parts:
            return None
        heads, sorted_to = zip(*(part.upcoming(WORK) for part in parts), strict=True)
        last = min([*sorted_to, *np.sort(_joined(heads))[WORK - 1 : WORK].tolist()])
        plan = _plan(0)
        for part, ranks in zip(parts, heads, strict=True):
            plan.steps.append((part, part.drain(int((ranks <= last).sum()), plan.tally)))
        return plan

    def plan(self, events: Events, tombstones: list[int], records: Records) -> Plan:
        """Join as many of the records as one call has time for."""
        codes = [self._classes.code(name) for name in events.examples.names]
        labels = recode(events.examples.labels, codes)
        arrivals = gather(events, labels, tombstones, records, self._keyed)
        shares = [(self._partition(n), share) for n, share in arrivals.by_partition(records)]
        work = np.zeros(len(records), np.int64)
        for part, share in shares:
            work[share.positions] = part.weigh(share)
        stop = int(np.searchsorted(np.cumsum(work), WORK, side="right"))
        plan = _plan(min(stop + 1, len(records)))
        for part, share in shares:
            plan.steps.append((part, part.take(share, stop, plan.tally)))
        return plan

    def lessons(self, plan: Plan, scored: int) -> Lessons:
        """The plan's examples in order, for a batch of which `scored` events have features."""
        steps = [step for _, step in plan.steps]
        after = _joined(step.after for step in steps)
        labels = _joined(step.labels for step in steps)
        sources = _joined(step.rows for step in steps)
        stored = [row for step in steps for row in step.stored]
        layouts = np.array([layout for layout, _ in stored], np.int64)
        earlier = []
        for layout in np.unique(layouts).tolist():
            packed = [row for code, row in stored if code == layout]
            earlier.append(unpack(packed, self._layouts.items[layout], self._schema))
        places = np.flatnonzero(sources == MISSING)[np.argsort(layouts, kind="stable")]
        sources[places] = scored + np.arange(len(places))
        order = np.lexsort((_joined(step.ranks for step in steps), after))
        codes = labels[order].astype(np.int32)
        return Lessons(after[order], sources[order], codes, list(self.classes), earlier)

    def keep(self, plan: Plan, rows: Rows, served: Served) -> None:
        """Store the plan's new entries, now that their events have been scored."""
        added = _joined(step.added for _, step in plan.steps)
        waits = added[added != MISSING]
        packed = np.full(len(added), b"", object)
        packed[added != MISSING] = np.array(pack(rows.take(waits), served.take(waits)), object)
        layout = Layout(tuple(self._schema.kinds.items()), tuple(served.classes))
        for part, step in plan.steps:
            own, packed = packed[: len(step.added)], packed[len(step.added) :]
            if len(own):
                part.store.add(step.start, own.tolist(), self._layouts.code(layout))
        for part in self._active():
            part.tidy()
        if not self._journal:
            self.commit()

    def _active(self) -> list[Partition]:
        return [part for _, part in sorted(self._partitions.items()) if part.active]

    def _partition(self, number: int) -> Partition:
        if number not in self._partitions:
            store = Store(self._config.directory, self._classes, self._layouts, self._journal)
            part = Partition(store, self._rules, hold=NEVER if self._journal else FOREVER)
            part.active = not self._journal
            self._partitions[number] = part
        return self._partitions[number]


def _plan(records: int) -> Plan:
    return Plan(records, [], np.zeros(len(LABEL_OUTCOMES), np.int64))


def _joined(parts: Iterable[Ints]) -> Ints:
    return np.concatenate([np.arange(0), *parts])


def _newest(times: Iterable[int]) -> int | None:
    newest = max(times, default=NEVER)
    return None if newest == NEVER else newest
