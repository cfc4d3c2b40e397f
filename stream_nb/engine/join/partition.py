"""One partition's part in a batch."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_nb.engine.join.arrivals import NO_ARRIVALS, Arrivals, rank
from stream_nb.engine.join.changelog import CHUNK_ENTRIES
from stream_nb.engine.join.clocks import NEVER
from stream_nb.engine.join.store import Store
from stream_nb.engine.join.walk import END, GONE, WAITING, Changes, Report, Rules, reach, walk
from stream_nb.model.rows import MISSING, Ints


class Step(NamedTuple):
    """The examples that a partition gives up during a batch, and the entries that it gains."""

    after: Ints  # the position of the record that each example follows, or -1
    ranks: Ints  # its order among those of all partitions at -1
    labels: Ints
    rows: Ints  # its place among the batch's scored events, or MISSING
    stored: list[tuple[int, bytes]]  # the layout and bytes of each that is MISSING there
    start: int  # the first new slot
    added: Ints  # for each new slot, the scored event that waits there, or MISSING


class Partition:
    def __init__(self, store: Store, rules: Rules, hold: int) -> None:
        self.store = store
        self.hold = hold
        self.active = False
        self.untidy = False  # chunks are left to forget
        self._rules = rules
        self._span = rules.wait + rules.grace
        self._wave = np.arange(0)  # the next slots of the wave, in order
        self._sorted_to = 0
        self._reached, self._ahead = 0, (np.arange(0), store.clocks)  # from `weigh`, for `take`
        self._tidied = NEVER  # the horizon when nothing was left to forget

    @property
    def _limit(self) -> int:
        return self.hold if self.active else NEVER

    def has_due(self) -> bool:
        if not self.active:
            return False
        return self.store.clocks.wave is not None or self._waiting_until(self._cutoff())

    def begin(self) -> bool:
        """Catch up with the clocks between records, and say whether a wave of examples is due."""
        clocks = self.store.clocks = self.store.clocks.at_rest(self._limit, self._span)
        if clocks.wave is None and self.has_due():
            self.store.clocks = replace(clocks, wave=self._cutoff())
        return self.active and self.store.clocks.wave is not None

    def upcoming(self, count: int) -> tuple[Ints, int]:
        """The ranks of the wave's next examples, and the rank up to which it has been sorted."""
        cutoff, table = self.store.clocks.wave, self.store.table
        assert cutoff is not None
        if not len(self._wave):
            self._wave, self._sorted_to = table.first_in_rank(cutoff)
        return table.ranks(self._wave[:count]), self._sorted_to

    def drain(self, count: int, tally: Ints) -> Step:
        """Give up the first of the `upcoming` examples."""
        cutoff = self.store.clocks.wave
        assert cutoff is not None
        due, self._wave = self._wave[:count], self._wave[count:]
        step = self._walk(NO_ARRIVALS, np.arange(0), due, np.full(len(due), -1), 0, tally)
        if not len(self._wave) and not self._waiting_until(cutoff):
            self.store.clocks = replace(self.store.clocks, wave=None)
        return step

    def weigh(self, arrivals: Arrivals) -> Ints:
        """About how many stored rows each arrival would have read. It goes before `take`."""
        work = np.zeros(len(arrivals.ids), np.int64)
        reach(self.store.table.entries(), self._rules, arrivals, work)
        self._reached = int(work.sum())
        work[arrivals.labels == MISSING] *= CHUNK_ENTRIES // 2  # an erasure rewrites chunks
        self._ahead = self.store.clocks.run(arrivals, self._limit, self._span)
        horizons = self._ahead[0][1:]
        table = self.store.table
        for slots in table.waiting_until(horizons[-1]):
            work += np.bincount(np.searchsorted(horizons, table.times[slots]), minlength=len(work))
        return work

    def take(self, arrivals: Arrivals, stop: int, tally: Ints) -> Step:
        """Apply the arrivals up to position `stop`. What that one makes due is left for `drain`."""
        if arrivals.positions[-1] > stop:
            arrivals = arrivals.before(stop + 1)
            self._ahead = self.store.clocks.run(arrivals, self._limit, self._span)
        horizons, self.store.clocks = self._ahead
        cutoff = horizons[np.searchsorted(arrivals.positions, stop)] if self.active else NEVER
        table = self.store.table
        old = np.concatenate([np.arange(0), *table.waiting_until(cutoff)])
        new = np.flatnonzero((arrivals.times <= cutoff) & (arrivals.times > horizons[:-1]))
        times = np.concatenate([table.times[old], arrivals.times[new]])
        ids = np.concatenate([table.ids[old], arrivals.ids[new]])
        after = np.searchsorted(horizons[1:], times)
        order = np.lexsort((rank(ids, times), after))
        due = np.concatenate([old, ~new])[order]
        return self._walk(arrivals, horizons, due, after[order], self._reached, tally)

    def tidy(self) -> None:
        """Forget what no record can need any more."""
        self.untidy = False
        horizon = self.store.clocks.horizon
        if horizon > self._tidied and not self.begin():
            self.untidy = self.store.forget(horizon - self._rules.min_gap)
            self._tidied = NEVER if self.untidy else horizon

    def commit(self) -> None:
        self.store.commit(may_move=not len(self._wave))

    def interrupt(self) -> None:
        """The table is about to change under the wave."""
        self._wave, self._tidied = np.arange(0), NEVER

    def _cutoff(self) -> int:
        return self.store.clocks.cutoff(self._limit, self._span)

    def _waiting_until(self, cutoff: int) -> bool:
        return next(self.store.table.waiting_until(cutoff), None) is not None

    def _walk(
        self, arrivals: Arrivals, horizons: Ints, due: Ints, after: Ints, reached: int, tally: Ints
    ) -> Step:
        table, n = self.store.table, len(arrivals.ids)
        entries, start = table.entries(room=3 * n), table.size
        log = np.empty((2 * reached + len(due) + 4 * n, len(Changes._fields)), np.int64)
        report = Report(np.full(n, END), log, tally, np.array([start, 0]))
        walk(entries, self._rules, arrivals, horizons, np.column_stack([after, due]), report)
        placed, (size, count) = report.placed, report.counts.tolist()
        changes = Changes(*log[:count].T)
        touched = changes.slots != END
        slots = changes.slots[touched]
        table.note(size, slots, changes.marks[touched])

        added = np.full(size - start, MISSING)
        waits = np.flatnonzero((placed != END) & (arrivals.labels == MISSING))
        added[placed[waits] - start] = arrivals.rows[waits]
        lessons = Changes(*log[:count][changes.labels != MISSING].T)
        rows = np.full(len(lessons.slots), MISSING)
        own, fresh = lessons.slots == END, lessons.slots >= start
        rows[own] = arrivals.rows[lessons.after[own]]
        rows[fresh] = added[lessons.slots[fresh] - start]
        stored = self.store.shelf.rows(table.serials(lessons.slots[rows == MISSING]))

        added[table.marks[start:size] != WAITING] = MISSING
        erased = slots[(table.marks[slots] == GONE) & (slots < start)]
        if len(erased):
            self.store.erase(table.serials(erased))
        self.store.log_done(table.serials(slots))
        positions = np.append(arrivals.positions, -1)[lessons.after]
        ranks = np.where(positions < 0, table.ranks(lessons.slots), 0)
        return Step(positions, ranks, lessons.labels, rows, stored, start, added)
