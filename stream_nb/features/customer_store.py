"""One partition's customers: their rows and clocks, what can be undone, and the changelog."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.dtypes import StringDType
from numpy.typing import NDArray

from stream_nb.columns.rows import Floats, Ints
from stream_nb.features.aggregates import Aggregates
from stream_nb.features.applying import RecordColumns, apply_records
from stream_nb.features.customer_format import (
    CLOCKS_KEY,
    SLOT_BYTES,
    CustomerFormat,
    LayoutValue,
    StoredRows,
    slot_keys,
    slots_of,
    unframed,
)
from stream_nb.features.customer_table import (
    END,
    FREE,
    LIVE,
    SAVED,
    SHIFT,
    CustomerTable,
    UndoLog,
    link_all,
    overwrite,
)
from stream_nb.features.schedule import RECORD, SCHEDULED, SLOT, Emitted
from stream_nb.features.stream_time import SWEPT, Clocks


class Applied(NamedTuple):
    records: int  # how many were applied, from the first
    facts: Ints  # as in `Emitted`
    rows: Floats
    names: list[str]  # of those that are scheduled
    freed: list[str]  # the names in rows that were freed
    finished: bool  # all are applied, and no score is due


class _Savepoint(NamedTuple):
    clocks: Clocks
    undo: UndoLog
    freed: Ints
    names: list[str]  # of those


class CustomerStore:
    def __init__(self, aggregates: Aggregates, format: CustomerFormat, topics: int) -> None:
        self._plan, self._format = aggregates.plan, format
        self.table = CustomerTable(
            np.zeros(0, np.int64),
            np.zeros((0, aggregates.width)),
            np.zeros(0, np.int32),
            np.zeros(0, np.int32),
            np.zeros(0, np.bool_),
            np.zeros(5, np.int64),
        )
        self.names: NDArray[Any] = np.zeros(0, StringDType())
        self.clocks = Clocks.blank(topics)
        self._committed = self.clocks.copy()
        self._savepoints: list[_Savepoint] = []
        self._layouts: dict[int, LayoutValue] = {}  # those in the changelog
        self._layout_is_sent = False

    def __len__(self) -> int:
        """Its rows: one for each customer, and a few for events that are ahead of the schedule."""
        return int(self.table.counts[LIVE])

    @property
    def busy(self) -> bool:
        sweeps = self._plan.every or self._plan.forget_after
        return bool(sweeps and self.clocks.times[SWEPT] < self.clocks.schedule_time)

    @property
    def is_committed(self) -> bool:
        return not self._savepoints

    def some_names(self, count: int) -> list[str]:
        return self.names[np.flatnonzero(self.table.ids != FREE)[:count]].tolist()  # type: ignore[no-any-return]

    def apply(
        self, records: RecordColumns, limit: int, name: Callable[[Ints], Sequence[str]]
    ) -> Applied:
        """Emit at most `limit`. `name` gives the names of the customers of some of the records."""
        most = len(self) + len(records.ids)
        self._make_room(most + most // 64 + 1)
        table, before, width = self.table, self.clocks.copy(), self.table.rows.shape[1]
        slots, ids, makers = np.empty((3, most), np.int64)
        undo = UndoLog(slots, ids, np.empty((most, width)), makers)  # little of it is touched
        out = Emitted(
            np.empty((limit, 6), np.int64), np.empty((limit, width)), np.zeros(3, np.int64)
        )
        apply_records(self._plan, table, undo, self.clocks, records, out)

        undo = UndoLog._make(column[: table.counts[SAVED]] for column in undo)
        if 8 * len(undo.slots) < most:
            undo = UndoLog._make(column.copy() for column in undo)
        table.touched[undo.slots], table.counts[SAVED] = False, 0
        if (made := undo.makers != END).any():
            self.names[undo.slots[made]] = name(undo.makers[made])
        count, done, _ = out.counts.tolist()
        facts = out.facts[:count]
        scheduled = self.names[facts[facts[:, RECORD] == SCHEDULED, SLOT]].tolist()
        freed = undo.slots[table.ids[undo.slots] == FREE]
        freed_names = self.names[freed].tolist()
        self._savepoints.append(_Savepoint(before, undo, freed, freed_names))
        self.names[freed] = ""
        finished = done == len(records.ids) and not self.busy
        return Applied(done, facts, out.rows[:count], scheduled, freed_names, finished)

    def undo(self) -> None:
        """The last `apply`."""
        self.clocks, undo, freed, names = self._savepoints.pop()
        overwrite(self.table, undo.slots, undo.ids, undo.rows)
        self.names[freed] = names

    def changes(self) -> dict[bytes, bytes | None]:
        changes: dict[bytes, bytes | None] = {}
        if not self._savepoints and np.array_equal(self.clocks.times, self._committed.times):
            return changes
        if self._format.number not in self._layouts:
            changes |= self._format.layout_record()
            self._layout_is_sent = True
        changes[CLOCKS_KEY] = self._format.clocks_value(self.clocks)
        slots = np.sort(np.concatenate([np.arange(0), *(s.undo.slots for s in self._savepoints)]))
        slots = slots[np.diff(slots, prepend=-1) > 0]
        ids = self.table.ids[slots]
        used, ids = slots[ids != FREE], ids[ids != FREE]
        rows = StoredRows(used, ids, self.table.rows.take(used, 0), self.names[used].tolist())
        changes.update(zip(slot_keys(used), self._format.row_values(rows), strict=True))
        changes |= dict.fromkeys(slot_keys(slots[self.table.ids[slots] == FREE]))
        return changes

    def restore(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        self.rollback()
        newest = dict(zip(keys, values, strict=True))
        for key in [key for key in newest if key is None or len(key) != SLOT_BYTES]:
            value = None if (data := newest.pop(key)) is None else unframed(data)
            if isinstance(value, LayoutValue):
                self._layouts[value.number] = value
            elif key == CLOCKS_KEY:
                self.clocks = self._format.clocks_of(value)
        slots = cast(dict[bytes, bytes], newest)
        gone = slots_of([key for key, value in slots.items() if value is None])
        gone = gone[gone < len(self.names)]
        parts = [
            StoredRows(gone, np.full(len(gone), FREE), self.table.rows[gone], [""] * len(gone))
        ]
        kept = list(compress(slots, slots.values())), list(filter(None, slots.values()))
        for part in [*parts, *self._format.rows_of(*kept, self._layouts)]:
            self._make_room(int(part.slots.max(initial=0)) + 1)
            overwrite(self.table, part.slots, part.ids, part.rows)
            self.names[part.slots] = part.names
        self.commit()

    def commit(self) -> None:
        self._savepoints.clear()
        self._committed = self.clocks.copy()
        if self._layout_is_sent:
            self._layouts[self._format.number], self._layout_is_sent = self._format.layout, False

    def rollback(self) -> None:
        while self._savepoints:
            self.undo()
        self.clocks, self._layout_is_sent = self._committed.copy(), False

    def close(self) -> None:
        """Its memory goes with it."""

    def _make_room(self, slots: int) -> None:
        """Arrays grow in place and in small steps, so that memory stays close to what is used."""
        table, old = self.table, len(self.names)
        if slots <= old:
            return
        slots = max(slots, old + old // 32)
        for column in (table.ids, table.rows, table.links, table.touched, self.names):
            column.resize((slots, *column.shape[1:]), refcheck=False)
        table.ids[old:] = FREE
        if slots > 2 * len(table.heads):
            bits = slots.bit_length()
            self.table = table._replace(heads=np.full(1 << bits, END, np.int32))
            table.counts[SHIFT] = 63 - bits
            link_all(self.table)
