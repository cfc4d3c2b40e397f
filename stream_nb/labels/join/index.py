"""One partition's index in memory: who was scored or labelled, and when, at 22 bytes an entry.

An entry has a slot, which is its place in the arrays, and a serial number, which names it on
disk and in the changelog. Slots change when memory is reused; serial numbers never do.
"""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.batch import FOREVER, NEVER
from stream_nb.columns.rows import Ints
from stream_nb.labels.join.join_records import rank
from stream_nb.labels.join.rules import BLOCK, END, GONE, WAITING, Entries, link

_SORTED_AT_ONCE = 131_072
_MAX_CHAIN = 4  # entries a bucket, on average


class JoinIndex:
    def __init__(self) -> None:
        self.ids, self.times = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.states = np.zeros(0, np.int16)
        self.size = 0  # new entries go here; the blocks from here on have consecutive numbers
        self.waiting = 0
        self._links = np.zeros(0, np.int32)
        self._heads: NDArray[np.int32] | None = None  # None: the chains must be built again
        self._places: dict[int, int] = {}  # of each block, by its number
        self._numbers = np.zeros(0, np.int64)  # of each block, by its place
        self._oldest = np.zeros(0, np.int64)  # nothing older is waiting in that block
        self._next_number = 0
        self._cleared = 0  # entries, since memory was last reused
        self._committed = (0, 0)  # size, waiting
        self._undo: list[tuple[Ints, Ints]] = []  # slots, and the states that they had

    def entries(self, room: int = 0) -> Entries:
        """The arrays, with `room` for more entries. They are good until the next call."""
        while len(self._numbers) * BLOCK < self.size + room:
            self._add_block(self._next_number)
        if self._heads is not None and self.size <= _MAX_CHAIN * len(self._heads):
            return Entries(self.ids, self.times, self.states, self._links, self._heads)
        self._heads = None
        self._heads = np.full(1 << (self.size // _MAX_CHAIN + BLOCK).bit_length(), END, np.int32)
        entries, newest = self.entries(), NEVER
        for place in np.argsort(self._numbers).tolist():
            newest = int(link(entries, place * BLOCK, (place + 1) * BLOCK, newest))
        return entries

    def serials(self, slots: Ints) -> Ints:
        return self._numbers[slots // BLOCK] * BLOCK + slots % BLOCK

    def slots(self, serial: int, count: int) -> slice:
        """Where a run of entries is. It never crosses a block's end."""
        start = self._places[serial // BLOCK] * BLOCK + serial % BLOCK
        return slice(start, start + count)

    def note(self, size: int, slots: Ints, states: Ints) -> None:
        """Take note that entries were added up to `size`, and that `slots` had these `states`."""
        start, self.size = self.size, size
        old = slots < start
        self._undo.append((slots[old], states[old]))
        self.waiting += int(np.count_nonzero(self.states[start:size] == WAITING))
        self.waiting -= int(np.count_nonzero(states[old] == WAITING))
        self._cleared += int(np.count_nonzero(self.states[slots] == GONE))
        if size > start:
            blocks = self._oldest[start // BLOCK : -(-size // BLOCK)]
            np.minimum(blocks, self.times[start:size].min(), out=blocks)

    def clear(self, serials: Ints) -> Ints:
        """Return those that were still here: a block that erasure emptied may have left."""
        serials = serials[np.isin(serials // BLOCK, self._numbers)]
        order = np.argsort(self._numbers)
        places = order[np.searchsorted(self._numbers, serials // BLOCK, sorter=order)]
        slots = places * BLOCK + serials % BLOCK
        states = self.states[slots].astype(np.int64)
        self.states[slots] = GONE
        self.note(self.size, slots, states)
        return serials

    def waiting_until(self, cutoff: int) -> Iterator[Ints]:
        """The slots of examples made up to `cutoff`, a block at a time, in order of arrival."""
        places = np.flatnonzero(self._oldest <= cutoff)
        for place in places[np.argsort(self._numbers[places])].tolist():
            block = slice(place * BLOCK, (place + 1) * BLOCK)
            times = np.where(self.states[block] == WAITING, self.times[block], FOREVER)
            self._oldest[place] = oldest = times.min()
            if oldest <= cutoff:
                yield np.flatnonzero(times <= cutoff) + block.start

    def first_in_rank(self, cutoff: int) -> tuple[Ints, int]:
        """Those slots by `rank`, up to the rank returned with them, so memory stays bounded."""
        parts, count, limit = [np.arange(0)], 0, np.iinfo(np.int64).max
        for slots in self.waiting_until(cutoff):
            parts.append(slots[self.ranks(slots) <= limit])
            count += len(parts[-1])
            if count > 2 * _SORTED_AT_ONCE:
                slots = np.concatenate(parts)
                ranks = self.ranks(slots)
                limit = np.partition(ranks, _SORTED_AT_ONCE)[_SORTED_AT_ONCE]
                parts, count = [slots[ranks <= limit]], _SORTED_AT_ONCE
        slots = np.concatenate(parts)
        return slots[np.argsort(self.ranks(slots), kind="stable")], int(limit)

    def ranks(self, slots: Ints) -> Ints:
        return rank(self.ids[slots], self.times[slots])

    def overwrite(
        self, serial: int, states: NDArray[np.integer], mask: int, create: bool = False
    ) -> slice:
        """Restore the bits in `mask` of a run of states, and return their slots."""
        if serial // BLOCK not in self._places:
            if not (create or states.any()):
                return slice(0)
            self._add_block(serial // BLOCK)
        slots = self.slots(serial, len(states))
        old = self.states[slots]
        new = old & ~mask | states
        self.waiting += int(np.count_nonzero(new == WAITING) - np.count_nonzero(old == WAITING))
        self.states[slots] = new
        self._oldest[slots.start // BLOCK] = NEVER
        self._cleared += len(states) if mask != 1 and not states.any() else 0
        self.size = len(self._numbers) * BLOCK
        self._heads = None
        return slots

    def commit(self, may_move: bool) -> None:
        self._undo.clear()
        if may_move and self._cleared > self.size // 12 + BLOCK:
            self._reuse_memory()
        self._committed = (self.size, self.waiting)

    def rollback(self) -> None:
        if not self._undo:
            return
        while self._undo:
            slots, states = self._undo.pop()
            self.states[slots[::-1]] = states[::-1]  # the first of a slot's changes is undone last
        self.size, self.waiting = self._committed
        self.states[self.size : len(self._numbers) * BLOCK] = GONE
        self._oldest[:] = NEVER
        self._heads = None

    def _add_block(self, number: int) -> None:
        self._places[number] = len(self._numbers)
        self._numbers = np.append(self._numbers, number)
        self._oldest = np.append(self._oldest, FOREVER)
        self._next_number = max(self._next_number, number + 1)
        self._fit()
        self.states[self.slots(number * BLOCK, BLOCK)] = GONE

    def _reuse_memory(self) -> None:
        """Close the gaps that empty blocks have left."""
        self._cleared = 0
        used = self.states.reshape(-1, BLOCK)[: len(self._numbers)].max(1) > GONE
        used[self.size // BLOCK :] = True
        kept = np.flatnonzero(used)
        for column in (self.ids, self.times, self.states):
            blocks = column.reshape(-1, BLOCK)
            for place, old in enumerate(kept.tolist()):
                blocks[place] = blocks[old]
        self.size -= (len(used) - len(kept)) * BLOCK
        self._numbers, self._oldest = self._numbers[kept], self._oldest[kept]
        self._places = {number: place for place, number in enumerate(self._numbers.tolist())}
        self._heads = None
        self._fit()

    def _fit(self) -> None:
        """Move to arrays four times as large when these are full, or to smaller when near empty."""
        used = len(self._numbers) * BLOCK
        if used <= len(self.ids) <= 16 * max(used, BLOCK):
            return
        capacity = BLOCK
        while capacity < used:
            capacity *= 4
        self.ids = _moved(self.ids[:used], capacity)
        self.times = _moved(self.times[:used], capacity)
        self.states = _moved(self.states[:used], capacity)
        self._links = _moved(self._links[:used], capacity)


def _moved(column: NDArray[Any], capacity: int) -> NDArray[Any]:
    """A copy in its own mapping: the unused end takes no memory, and freeing leaves no holes."""
    memory = mmap.mmap(-1, capacity * column.itemsize, access=mmap.ACCESS_COPY)
    if hasattr(mmap, "MADV_NOHUGEPAGE"):
        with suppress(OSError):  # the kernel may have no huge pages
            memory.madvise(mmap.MADV_NOHUGEPAGE)
    moved = np.frombuffer(memory, column.dtype)
    moved[: len(column)] = column
    return moved
