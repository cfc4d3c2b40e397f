"""Keeps one partition's table, shelf and changelog in step."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stream_nb.engine.join import changelog
from stream_nb.engine.join.changelog import ChunkValue, ClocksValue, DoneValue
from stream_nb.engine.join.clocks import Clocks
from stream_nb.engine.join.packing import Codebook, Layout
from stream_nb.engine.join.shelf import Chunk, Shelf
from stream_nb.engine.join.table import Table
from stream_nb.engine.join.walk import BLOCK, DONE, GONE, LABEL
from stream_nb.model.rows import Ints

_FORGOTTEN_AT_ONCE = 1_024  # chunks


class Store:
    def __init__(
        self, directory: Path | None, classes: Codebook[str], layouts: Codebook[Layout], log: bool
    ) -> None:
        self.table = Table()
        self.shelf = Shelf(directory)
        self.clocks = Clocks()
        self._classes, self._layouts, self._log = classes, layouts, log
        self._changes: dict[bytes, bytes | None] = {}
        self._logged = self.clocks
        self._committed = (self.clocks, self._logged)

    def add(self, start: int, packed: list[bytes], layout: int) -> None:
        """Store the entries from slot `start` to the table's end, with a row for each."""
        serial = int(self.table.serials(np.array([start]))[0])
        times = self.table.times[start : start + len(packed)]
        chunks = _chunks(serial, list(changelog.split(serial, packed)), times, layout)
        self.shelf.add(chunks, packed)
        self._log_chunks(chunks, slice(start, start + len(packed)), packed)

    def erase(self, serials: Ints) -> None:
        """Take entries that the table has lost off the disk, and out of their chunks' records."""
        self.shelf.remove_rows(serials)
        for chunk in self.shelf.chunks_holding(serials) if self._log else ():
            rows = self.shelf.rows(np.arange(chunk.serial, chunk.serial + chunk.length))
            slots = self.table.slots(chunk.serial, chunk.length)
            self._log_chunks([chunk], slots, [packed for _, packed in rows])

    def forget(self, time: int) -> bool:
        """Drop chunks that hold nothing after `time`. Return whether more of them are left."""
        runs = [chunk[:2] for chunk in self.shelf.chunks_until(time, _FORGOTTEN_AT_ONCE)]
        if runs:
            self.shelf.remove(sorted(runs))
            firsts, lengths = np.array(runs).T
            serials = np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
            serials += np.arange(len(serials))
            self.log_done(self.table.clear(serials))
            if self._log:
                self._changes.update((changelog.chunk_key(*run), None) for run in runs)
        return len(runs) == _FORGOTTEN_AT_ONCE

    def log_done(self, serials: Ints) -> None:
        for block in sorted(set((serials // BLOCK).tolist())) if self._log else ():
            done = self.table.marks[self.table.slots(block * BLOCK, BLOCK)] == DONE
            value = changelog.seal(DoneValue(np.packbits(done).tobytes())) if done.any() else None
            self._changes[changelog.done_key(block)] = value

    def _log_chunks(self, chunks: list[Chunk], slots: slice, packed: list[bytes]) -> None:
        """Log chunks that follow each other, and together fill `slots`."""
        if not self._log:
            return
        marks = self.table.marks[slots] & ~1
        codes = sorted(set(marks[marks >= LABEL].tolist()))
        labels = [self._classes.items[(code - LABEL) // 2] for code in codes]
        if codes:
            marks = np.where(marks >= LABEL, LABEL + 2 * np.searchsorted(codes, marks), marks)
        kept = marks != GONE
        ids = (self.table.ids[slots] * kept).astype("<i8").tobytes()
        times = (self.table.times[slots] * kept).astype("<i8").tobytes()
        kinds = marks.astype("<i2").tobytes()
        layout = self._layouts.items[chunks[0].layout]
        for chunk in chunks:
            a = chunk.serial - chunks[0].serial
            b = a + chunk.length
            wide = slice(8 * a, 8 * b)
            value = ChunkValue(
                layout, ids[wide], times[wide], kinds[2 * a : 2 * b], labels, packed[a:b]
            )
            self._changes[changelog.chunk_key(chunk.serial, chunk.length)] = changelog.seal(value)

    def changes(self) -> dict[bytes, bytes | None]:
        changes, self._changes = self._changes, {}
        if self._log and self.clocks != self._logged:
            changes[changelog.CLOCKS_KEY] = changelog.seal(ClocksValue(self.clocks))
            self._logged = self.clocks
        return changes

    def restore(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        run: list[tuple[int, ChunkValue]] = []  # chunks that can be applied as one
        for key, data in zip(keys, values, strict=True):
            match changelog.parse_key(key), None if data is None else changelog.unseal(data):
                case [serial, _], ChunkValue() as value:
                    if run and not _continues(*run[-1], serial, value):
                        self._restore_chunks(run)
                    run.append((serial, value))
                case [serial, length], None:
                    self._restore_chunks(run)
                    self.table.overwrite(serial, np.zeros(length, np.int16), ~1)
                    self.shelf.remove([(serial, length)])
                case [block], DoneValue(bits):
                    done = np.unpackbits(np.frombuffer(bits, np.uint8))
                    self.table.overwrite(block * BLOCK, done, 1)
                case [block], None:
                    self.table.overwrite(block * BLOCK, np.zeros(BLOCK, np.int16), 1)
                case [], ClocksValue(clocks):
                    self.clocks = self._logged = clocks
        self._restore_chunks(run)

    def _restore_chunks(self, run: list[tuple[int, ChunkValue]]) -> None:
        """Apply `run`, and empty it."""
        if not run:
            return
        serial, first = run[0]
        marks = np.frombuffer(b"".join(value.marks for _, value in run), "<i2")
        codes = [LABEL + 2 * self._classes.code(name) for name in first.labels]
        marks = np.array([*range(0, LABEL, 2), *codes])[marks // 2]
        times = np.frombuffer(b"".join(value.times for _, value in run), "<i8")
        slots = self.table.overwrite(serial, marks, ~1, create=True)
        self.table.ids[slots] = np.frombuffer(b"".join(value.ids for _, value in run), "<i8")
        self.table.times[slots] = times
        cuts = [(start - serial, start - serial + len(value.rows)) for start, value in run]
        self.shelf.remove([(serial, len(marks))])  # an earlier value may have had erased rows
        self.shelf.add(
            _chunks(serial, cuts, times, self._layouts.code(first.layout)),
            [row for _, value in run for row in value.rows],
        )
        run.clear()

    def commit(self, may_move: bool) -> None:
        self.shelf.commit()
        self.table.commit(may_move)
        self._committed = (self.clocks, self._logged)

    def rollback(self) -> None:
        self.shelf.rollback()
        self.table.rollback()
        self.clocks, self._logged = self._committed
        self._changes.clear()


def _chunks(serial: int, cuts: list[tuple[int, int]], times: Ints, layout: int) -> list[Chunk]:
    newest = np.maximum.reduceat(times, [start for start, _ in cuts]).tolist()
    return [
        Chunk(serial + start, end - start, layout, time)
        for (start, end), time in zip(cuts, newest, strict=True)
    ]


def _continues(serial: int, value: ChunkValue, next_serial: int, following: ChunkValue) -> bool:
    adjacent = next_serial == serial + len(value.rows) and next_serial % BLOCK != 0
    return adjacent and (value.layout, value.labels) == (following.layout, following.labels)
