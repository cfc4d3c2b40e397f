"""Running features over all of a replica's partitions: activity in, rows to score out."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from stream_nb.clock import Clock
from stream_nb.columns.batch import Batch, key_id
from stream_nb.columns.codebook import Codebook
from stream_nb.columns.events import picked
from stream_nb.columns.ids import hash_ids, hash_keys
from stream_nb.columns.rows import Ints
from stream_nb.config import Config
from stream_nb.features.aggregates import Aggregates
from stream_nb.features.applying import RecordColumns
from stream_nb.features.customer_format import CustomerFormat
from stream_nb.features.customer_store import Applied, CustomerStore
from stream_nb.features.customer_table import FREE
from stream_nb.features.names import identities, names_of
from stream_nb.features.placement import Placement
from stream_nb.features.presence import mark_present
from stream_nb.features.record_columns import record_columns, table_ids
from stream_nb.features.schedule import TAKEN
from stream_nb.features.scores_batch import Run, scores_batch
from stream_nb.state.partitioned import Partitioned

_EMITTED = 4_096  # in one call, at most
_EMITTED_CELLS = 1 << 21  # likewise, for wide rows
_SPARE_STRINGS = 100_000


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
        self._steps: list[tuple[Run, Applied]] = []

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
        self._batch, self._steps = batch, []
        self._records = record_columns(self._config, self._fields, self._aggregates, batch)
        numbers = batch.partition_numbers()
        cuts = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(batch)]
        runs = [Run(number, 0, 0) for number, store in self.partitions.items() if store.busy]
        runs += [Run(int(numbers[start]), start, stop) for start, stop in pairwise(cuts)]
        room = self._limit
        for run in runs:
            applied = self._apply(run, room)
            room -= len(applied.facts)
            if not (room and applied.finished):
                break
        return scores_batch(self._config, self._aggregates, batch, self._steps)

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

    def freed(self) -> Sequence[bytes]:
        """The keys of those who lost a row since `advance`, as the forgotten do."""
        return identities([name for _, step in self._steps for name in step.freed if name])[1]

    def absent(self, keys: Sequence[bytes]) -> list[bytes]:
        """Those of these customers who have stopped, or are not known."""
        ids = table_ids((hash_ids if self._fields.id else hash_keys)(list(map(key_id, keys))))
        present, row = np.zeros(len(ids), np.bool_), np.empty(self._aggregates.width)
        for store in self.partitions:
            own = ids if len(store) else ids[:0]
            mark_present(self._aggregates.plan, store.table, own, row, present)
        return picked(keys, np.flatnonzero(~present))

    def _apply(self, run: Run, limit: int) -> Applied:
        def name(makers: Ints) -> Sequence[str]:
            batch, places = self._batch, makers + run.start
            ids = picked(batch.events.ids, np.searchsorted(batch.events.positions, places))
            return names_of(ids, None if self._fields.id else picked(batch.keys or [], places))

        records = RecordColumns._make(column[run.start : run.stop] for column in self._records)
        applied = self.partitions[run.number].apply(records, limit, name)
        self._steps.append((run, applied))
        return applied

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
