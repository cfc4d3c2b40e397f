"""Running features over all of a replica's partitions: activity in, rows to score out."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch, EventId, Events, key_id, picked
from stream_nb.columns.codebook import Codebook
from stream_nb.columns.filters import TREATED
from stream_nb.columns.ids import hash_ids, hash_keys, id_key
from stream_nb.columns.rows import MISSING, Bytes, Floats, Ints, Mask
from stream_nb.config import Config
from stream_nb.features import applying
from stream_nb.features.aggregates import Aggregates
from stream_nb.features.applying import RecordColumns
from stream_nb.features.customer_format import CustomerFormat
from stream_nb.features.customer_store import Applied, CustomerStore
from stream_nb.features.customer_table import END, FREE
from stream_nb.features.names import identities, names_of
from stream_nb.features.placement import Placement
from stream_nb.features.schedule import IS_LABEL, LABELS_UNTIL, RECORD, SCHEDULED, SLOT, TAKEN, TIME
from stream_nb.state.partitioned import Partitioned

_EMITTED = 4_096  # in one call, at most
_EMITTED_CELLS = 1 << 21  # likewise, for wide rows
_SPARE_STRINGS = 100_000


class _Run(NamedTuple):
    """Consecutive records of one partition."""

    number: int
    start: int
    stop: int


class Customers:
    """The engine calls `advance`, offers the result to its source of labels, and then `settle`.

    With `changelog`, the caller logs and commits the changes of `partitions`.
    """

    def __init__(
        self, config: Config, topics: Sequence[str], changelog: bool, clock: Clock
    ) -> None:
        self._config, self._fields = config, config.event_fields
        self._changelog, self._clock = changelog, clock
        self._strings: Codebook[str] = Codebook()
        self._aggregates = aggregates = Aggregates(config, self._strings)
        format = CustomerFormat(aggregates, topics)
        self.partitions = Partitioned(lambda: CustomerStore(aggregates, format, len(topics)))
        self.placement = Placement(self._fields.id is None, self.partitions)
        self._limit = max(16, min(_EMITTED, _EMITTED_CELLS // aggregates.width))
        self._tidy_at = _SPARE_STRINGS
        self._steps: list[tuple[_Run, Applied]] = []

    @property
    def busy(self) -> bool:
        """Whether scores are due that one call had no room for."""
        return any(store.busy for store in self.partitions)

    def screen(self, batch: Batch) -> Batch:
        batch = batch.reject_untimely(int(self._clock.time() * 1000), "a running feature")
        return self.placement.screen(batch)

    def advance(self, batch: Batch) -> Batch:
        """Apply as many records as one call has room for. Returns the scores and labels to join."""
        self._drop_unused_strings()
        self._batch, self._records, self._steps = batch, self._columns(batch), []
        numbers = batch.partition_numbers()
        cuts = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(batch)]
        runs = [_Run(number, 0, 0) for number, store in self.partitions.items() if store.busy]
        runs += [_Run(int(numbers[start]), start, stop) for start, stop in pairwise(cuts)]
        room = self._limit
        for run in runs:
            applied = self._apply(run, room)
            room -= len(applied.facts)
            if not (room and applied.finished):
                break
        return self._derived()

    def settle(self, count: int) -> tuple[int, Ints]:
        """Keep only what led to the first `count` of those.

        Returns how many records are dealt with, and the position of the one before each of those.
        """
        emitted = sum(len(applied.facts) for _, applied in self._steps)
        while emitted > count:
            run, applied = self._steps.pop()
            self.partitions[run.number].undo()
            if (emitted := emitted - len(applied.facts)) < count:
                self._apply(run, count - emitted)
                break
        if not self._changelog:
            self.partitions.commit()
        taken = [run.start + applied.facts[:, TAKEN] for run, applied in self._steps]
        records = max((run.start + applied.records for run, applied in self._steps), default=0)
        return records, np.maximum(np.concatenate([np.arange(0), *taken]) - 1, 0)

    def _apply(self, run: _Run, limit: int) -> Applied:
        def name(makers: Ints) -> Sequence[str]:
            batch, places = self._batch, makers + run.start
            ids = picked(batch.events.ids, np.searchsorted(batch.events.positions, places))
            return names_of(ids, None if self._fields.id else picked(batch.keys or [], places))

        records = RecordColumns._make(column[run.start : run.stop] for column in self._records)
        applied = self.partitions[run.number].apply(records, limit, name)
        self._steps.append((run, applied))
        return applied

    def _columns(self, batch: Batch) -> RecordColumns:
        events, hashed = batch.events, hash_ids if self._fields.id else hash_keys
        own = (
            hashed(events.ids),
            events.times,
            self._flags(events),
            self._aggregates.rows_of(events),
        )
        ids, times, flags, rows = (_spread(column, events.positions, len(batch)) for column in own)
        flags[[*batch.statements, *batch.rejected_labels]] = applying.FOR_THE_JOIN
        keys = batch.keys
        if erased := {at: key_id(key) for at in batch.tombstones if keys and (key := keys[at])}:
            ids[list(erased)] = hashed(erased.values())
            flags[list(erased)] = applying.TOMBSTONE | applying.FOR_THE_JOIN
        ids = (ids.view(np.uint64) >> 1).view(np.int64)
        return RecordColumns(ids, times, batch.topic_numbers(), flags, rows)

    def _flags(self, events: Events) -> Bytes:
        def matching(key: str) -> Mask:
            if events.matches is None or key not in self._fields.filters:
                return np.zeros(len(events), np.bool_)
            return events.matches[:, list(self._fields.filters).index(key)]

        score, carried = self._config.score, events.examples.labels != MISSING
        triggers = matching("score.when") | (not score or (score.when is None and not score.every))
        if not self._config.labels:  # only a score can be learned
            triggers |= carried
        implies = np.zeros_like(carried) if events.implied is None else events.implied != MISSING
        flags = np.zeros(len(events), np.uint8)
        for flag, has in (
            (applying.EVENT, events.has_features),
            (applying.ACTIVITY, self._aggregates.are_activity(events)),
            (applying.TRIGGER, triggers),
            (applying.IMPLIES, implies),
            (applying.LABEL, implies | carried),
            (applying.FOR_THE_JOIN, carried | matching(TREATED)),
        ):
            flags |= has * np.uint8(flag)
        return flags

    def _derived(self) -> Batch:
        """A record for each that was emitted. Those of events and scores are its `events`."""
        batch, steps = self._batch, [applied for _, applied in self._steps]
        if not any(len(applied.facts) for applied in steps):
            return Batch.empty(self._config.feature_schema)
        facts = np.concatenate([applied.facts for applied in steps])
        sizes = [len(applied.facts) for applied in steps]
        numbers, starts, _ = np.repeat([run for run, _ in self._steps], sizes, 0).T
        scheduled = facts[:, RECORD] == SCHEDULED
        positions = np.where(scheduled, len(batch), facts[:, RECORD] + starts)
        sources = _spread(np.arange(len(batch.events)) + 1, batch.events.positions, len(batch) + 1)
        sources = sources[positions] - 1  # among the batch's events, or MISSING

        ids, keys = np.empty((2, len(facts)), object)
        ids[scheduled], keys[scheduled] = (
            np.array(column, object) for column in identities([n for s in steps for n in s.names])
        )
        own = batch.events.take(sources[sources != MISSING])
        ids[sources != MISSING] = np.array(own.ids, object)
        given = picked(batch.keys, positions[~scheduled]) if batch.keys else []
        if not (given and all(given)):
            pairs = zip_longest(given, ids[~scheduled].tolist())
            given = [key or (None if id is None else id_key(id)) for key, id in pairs]
        keys[~scheduled] = np.array(given, object)

        kept = np.flatnonzero(scheduled | (sources != MISSING))
        rows = np.concatenate([applied.rows for applied in steps])
        events = self._events(kept, facts[kept], rows.take(kept, 0), ids[kept].tolist(), own)
        others = np.flatnonzero(~scheduled & (sources == MISSING))
        moved = dict(zip(positions[others].tolist(), others.tolist(), strict=True))
        return Batch(
            len(facts),
            events,
            [],
            [moved[at] for at in batch.tombstones if at in moved],
            keys.tolist(),
            numbers.tolist(),
            statements={moved[at]: time for at, time in batch.statements.items() if at in moved},
            rejected_labels={
                moved[at]: id for at, id in batch.rejected_labels.items() if at in moved
            },
        )

    def _events(
        self, positions: Ints, facts: Ints, rows: Floats, ids: list[EventId], own: Events
    ) -> Events:
        """`own` has an entry for each that is not scheduled."""
        n, aggregates = len(facts), self._aggregates
        scored, unscheduled = facts[:, SLOT] != END, np.flatnonzero(facts[:, RECORD] != SCHEDULED)
        rows[~scored] = aggregates.blank
        is_plain = self._config.score is None  # and so none is scheduled
        examples = aggregates.examples(rows, facts[:, TIME], own.examples if is_plain else None)
        examples.labels[unscheduled], examples.names = own.examples.labels, own.examples.names
        events = Events(positions, examples, scored, ids, facts[:, TIME].copy())
        events.labels_until = facts[:, LABELS_UNTIL].copy()
        events.label_times = _spread(own.times, unscheduled, n)
        if own.matches is not None:
            events.matches = _spread(own.matches, unscheduled, n)
        if own.implied is not None:
            events.implied = np.where(
                facts[:, IS_LABEL], _spread(own.implied, unscheduled, n), np.int32(MISSING)
            )
        if self._fields.copied:
            events.copied = aggregates.copied(rows, own.copied if is_plain else None)
        return events

    def _drop_unused_strings(self) -> None:
        """Number afresh the strings that rows still hold."""
        stores, columns = list(self.partitions), self._aggregates.text_columns
        if len(self._strings.items) < self._tidy_at or not all(s.is_committed for s in stores):
            return
        held = [
            (store.table.rows, used, at, self._aggregates.strings_in(store.table.rows[used, at]))
            for store in stores
            for used in [np.flatnonzero(store.table.ids != FREE)]
            for at in columns
        ]
        self._strings.clear()
        for rows, used, at, strings in held:
            rows[used, at] = self._aggregates.codes_of(strings.tolist())
        cells = sum(len(used) for _, used, _, _ in held)
        self._tidy_at = len(self._strings.items) + max(_SPARE_STRINGS, cells // 2)


def _spread(column: NDArray[Any], places: Ints, size: int) -> NDArray[Any]:
    """With zeros in the other places."""
    if len(column) == size:
        return column
    spread = np.zeros((size, *column.shape[1:]), column.dtype)
    spread[places] = column
    return spread
