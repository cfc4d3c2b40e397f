"""One partition's part in a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_nb.columns.batch import FOREVER, NEVER
from stream_nb.columns.rows import MISSING, Ints
from stream_nb.labels.join import rules as kernel
from stream_nb.labels.join.join_records import NO_RECORDS, JoinRecords, rank
from stream_nb.labels.join.packed_rows import PackedRows
from stream_nb.labels.join.rules import END, GONE, WAITING, Changes, RuleResults, Rules
from stream_nb.labels.join.waiting_format import CHUNK_ENTRIES
from stream_nb.labels.join.waiting_store import WaitingStore
from stream_nb.labels.watermark.watermark import StreamTimes

WORK = 8_192  # about how many stored rows one call may read


class Step(NamedTuple):
    """The examples that a partition gives up during a batch, and the entries that it gains."""

    after: Ints  # the position of the record that each example follows, or -1
    ranks: Ints  # its order among those of all partitions at -1
    labels: Ints
    rows: Ints  # its place among the batch's scored events, or MISSING
    schemas: Ints  # of each that is MISSING there
    stored: PackedRows  # likewise
    ids: Ints  # hashed
    times: Ints  # where it waited
    treated: Ints
    start: int  # the first new slot
    added: Ints  # for each new slot, the scored event that waits there, or MISSING


class JoinPartition:
    """Examples that fall due between records are drained first, in the order of their `rank`."""

    def __init__(self, store: WaitingStore, rules: Rules, activity: bool) -> None:
        """With `activity`, records say how far labels have come, in place of the labels' times."""
        self.store, self.watermark, self._rules = store, store.watermark, rules
        self._activity = activity
        self.untidy = False  # chunks are left to forget
        self._next_due = np.arange(0)  # slots, while draining
        self._sorted_to = 0
        self._reached, self._preview = 0, (np.arange(0), StreamTimes())  # from `weigh`, for `take`
        self._tidied = NEVER  # `due_until` when nothing was left to forget

    def has_due(self) -> bool:
        watermark = self.watermark
        return watermark.times.draining is not None or self._waiting_until(watermark.due())

    def start_draining(self) -> bool:
        """Say whether examples are due between records. Once some are, they are all learned."""
        self.watermark.catch_up()
        if self.watermark.times.draining is None and self.has_due():
            self.watermark.times = replace(self.watermark.times, draining=self.watermark.due())
        return self.watermark.times.draining is not None

    def upcoming(self, count: int) -> tuple[Ints, int]:
        """The ranks of the next examples to drain, and the rank up to which they are sorted."""
        cutoff, index = self.watermark.times.draining, self.store.index
        assert cutoff is not None
        if not len(self._next_due):
            self._next_due, self._sorted_to = index.first_in_rank(cutoff)
        return index.ranks(self._next_due[:count]), self._sorted_to

    def drain(self, count: int, tally: Ints) -> Step:
        """Give up the first of the `upcoming` examples."""
        cutoff = self.watermark.times.draining
        assert cutoff is not None
        due, self._next_due = self._next_due[:count], self._next_due[count:]
        step = self._apply(NO_RECORDS, np.arange(0), due, np.full(len(due), -1), 0, tally)
        if not len(self._next_due) and not self._waiting_until(cutoff):
            self.watermark.times = replace(self.watermark.times, draining=None)
        return step

    def weigh(self, records: JoinRecords) -> Ints:
        """About how many stored rows each record would have read. It goes before `take`."""
        index, work = self.store.index, np.zeros(len(records.ids), np.int64)
        kernel.reach(index.entries(), self._rules, records, work)
        self._reached = int(work.sum())
        work[records.labels == MISSING] *= CHUNK_ENTRIES // 2  # an erasure rewrites chunks
        self._look(records)
        due_times = self._preview[0][1:]
        for slots in index.waiting_until(due_times[-1]):
            work += np.bincount(np.searchsorted(due_times, index.times[slots]), minlength=len(work))
        if self._rules.treated != MISSING:  # its weight needs its score, so that must come first
            waits = (records.rows != MISSING) & (records.times > self._preview[0][:-1])
            oldest = np.minimum.accumulate(np.where(waits, records.times, FOREVER))
            work[oldest <= due_times] += WORK + 1
        return work

    def take(self, records: JoinRecords, stop: int, tally: Ints) -> Step:
        """Apply the records up to position `stop`. What that one makes due is left for `drain`."""
        if records.positions[-1] > stop:
            records = records.before(stop + 1)
            self._look(records)
        due_times, self.watermark.times = self._preview
        cutoff, index = due_times[np.searchsorted(records.positions, stop)], self.store.index
        old = np.concatenate([np.arange(0), *index.waiting_until(cutoff)])
        new = np.flatnonzero((records.times <= cutoff) & (records.times > due_times[:-1]))
        times = np.concatenate([index.times[old], records.times[new]])
        ids = np.concatenate([index.ids[old], records.ids[new]])
        after = np.searchsorted(due_times[1:], times)
        order = np.lexsort((rank(ids, times), after))
        due = np.concatenate([old, ~new])[order]
        return self._apply(records, due_times, due, after[order], self._reached, tally)

    def tidy(self) -> None:
        """Forget what no record can need any more."""
        self.untidy = False
        due_until = self.watermark.times.due_until
        if due_until > self._tidied and not self.start_draining():
            self.untidy = self.store.forget(due_until - self._rules.min_gap)
            self._tidied = NEVER if self.untidy else due_until

    def oldest_waiting(self) -> int:
        index = self.store.index
        blocks = index.waiting_until(FOREVER - 1)
        return min((int(index.times[slots].min()) for slots in blocks), default=FOREVER)

    def changes(self) -> dict[bytes, bytes | None]:
        return self.store.changes()

    def restore(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        self.rollback()
        self.store.restore(keys, values)
        self.commit()

    def commit(self) -> None:
        self.store.commit(may_move=not len(self._next_due))

    def rollback(self) -> None:
        self._next_due, self._tidied = np.arange(0), NEVER
        self.store.rollback()

    def close(self) -> None:
        self.store.row_store.close()

    def _look(self, records: JoinRecords) -> None:
        is_label = (records.labels != MISSING) & (records.labels != self._rules.unknown)
        is_label &= (records.labels != self._rules.treated) & (not self._activity)
        self._preview = self.watermark.preview(
            records.times, records.ids, is_label, records.rows != MISSING, records.labels_until
        )

    def _waiting_until(self, cutoff: int) -> bool:
        return next(self.store.index.waiting_until(cutoff), None) is not None

    def _apply(
        self,
        records: JoinRecords,
        due_times: Ints,
        due: Ints,
        after: Ints,
        reached: int,
        tally: Ints,
    ) -> Step:
        index, n = self.store.index, len(records.ids)
        entries, start = index.entries(room=3 * n), index.size
        log = np.empty((2 * reached + len(due) + 4 * n, len(Changes._fields)), np.int64)
        report = RuleResults(np.full(n, END), log, tally, np.array([start, 0]))
        rules = self._rules._replace(void_until=self.watermark.times.void_until)
        kernel.apply_rules(
            entries, rules, records, due_times, np.column_stack([after, due]), report
        )
        placed, (size, count) = report.placed, report.counts.tolist()
        changes = Changes(*log[:count].T)
        touched = changes.slots != END
        slots = changes.slots[touched]
        index.note(size, slots, changes.states[touched])

        added = np.full(size - start, MISSING)
        waits = np.flatnonzero((placed != END) & (records.labels == MISSING))
        added[placed[waits] - start] = records.rows[waits]
        examples = Changes(*log[:count][changes.labels != MISSING].T)
        rows = np.full(len(examples.slots), MISSING)
        own, fresh = examples.slots == END, examples.slots >= start
        rows[own] = records.rows[examples.after[own]]
        rows[fresh] = added[examples.slots[fresh] - start]
        stored = self.store.row_store.rows(index.serials(examples.slots[rows == MISSING]))

        added[index.states[start:size] != WAITING] = MISSING
        erased = slots[(index.states[slots] == GONE) & (slots < start)]
        if len(erased):
            self.store.erase(index.serials(erased))
        self.store.log_done(index.serials(slots))
        positions = np.append(records.positions, -1)[examples.after]
        ranks = np.where(positions < 0, index.ranks(examples.slots), 0)
        ids = index.ids[examples.slots]
        ids[own] = records.ids[examples.after[own]]
        whose = ids, index.times[examples.slots], examples.treated
        return Step(positions, ranks, examples.labels, rows, *stored, *whose, start, added)
