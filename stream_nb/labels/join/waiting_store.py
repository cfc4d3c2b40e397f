"""Keeps one partition's index, row store and changelog in step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from msgspec import Raw, msgpack

from stream_nb.columns.codebook import Codebook
from stream_nb.columns.rows import Ints
from stream_nb.labels.join import waiting_format
from stream_nb.labels.join.index import JoinIndex
from stream_nb.labels.join.row_store import Chunk, RowStore
from stream_nb.labels.join.rules import BLOCK, DONE, GONE, LABEL
from stream_nb.labels.join.waiting_format import (
    CampaignValue,
    ChunkValue,
    DoneValue,
    RowSchema,
    TimesValue,
)
from stream_nb.labels.watermark.watermark import StreamTimes, Watermark

_FORGOTTEN_AT_ONCE = 1_024  # chunks


class WaitingStore:
    def __init__(
        self,
        directory: Path | None,
        watermark: Watermark,
        classes: Codebook[str],
        schemas: Codebook[RowSchema],
        log: bool,
    ) -> None:
        self.index = JoinIndex()
        self.row_store = RowStore(directory)
        self.watermark = watermark
        self._classes, self._schemas, self._log = classes, schemas, log
        self._changes: dict[bytes, bytes | None] = {}
        self._logged = self.watermark.times
        self._committed = (self.watermark.times, self._logged)
        self.campaign = self._committed_campaign = CampaignValue()

    def add(self, start: int, packed: list[bytes], schema: int) -> None:
        """Store the entries from slot `start` to the index's end, with a row for each."""
        serial = int(self.index.serials(np.array([start]))[0])
        times = self.index.times[start : start + len(packed)]
        cuts = list(waiting_format.split(serial, packed))
        rows = [msgpack.encode(packed[first:end]) for first, end in cuts]
        self._store(_chunks(serial, cuts, times, schema), slice(start, start + len(packed)), rows)

    def erase(self, serials: Ints) -> None:
        """Take entries that the index has lost off the disk, and out of their chunks' records."""
        erased = set(serials.tolist())
        for chunk, stored in self.row_store.chunks_around(serials):
            if not erased.isdisjoint(range(chunk.serial, chunk.serial + chunk.length)):
                rows = enumerate(msgpack.decode(stored), chunk.serial)
                kept = msgpack.encode([b"" if serial in erased else row for serial, row in rows])
                self._store([chunk], self.index.slots(chunk.serial, chunk.length), [kept])

    def forget(self, time: int) -> bool:
        """Drop chunks that hold nothing after `time`. Return whether more of them are left."""
        runs = [chunk[:2] for chunk in self.row_store.chunks_until(time, _FORGOTTEN_AT_ONCE)]
        if runs:
            self.row_store.remove(_spans(runs))
            firsts, lengths = np.array(runs).T
            serials = np.repeat(firsts - np.cumsum(lengths) + lengths, lengths)
            serials += np.arange(len(serials))
            self.log_done(self.index.clear(serials))
            if self._log:
                self._changes.update((waiting_format.chunk_key(*run), None) for run in runs)
        return len(runs) == _FORGOTTEN_AT_ONCE

    def log_done(self, serials: Ints) -> None:
        for block in np.unique(serials // BLOCK).tolist() if self._log else ():
            done = self.index.states[self.index.slots(block * BLOCK, BLOCK)] == DONE
            value = (
                waiting_format.seal(DoneValue(np.packbits(done).tobytes())) if done.any() else None
            )
            self._changes[waiting_format.done_key(block)] = value

    def _store(self, chunks: list[Chunk], slots: slice, rows: list[bytes]) -> None:
        """Keep and log chunks that follow each other, and together fill `slots`."""
        self.row_store.add(chunks, rows)
        if not self._log:
            return
        states = self.index.states[slots] & ~1
        codes = sorted(set(states[states >= LABEL].tolist()))
        labels = [self._classes.items[(code - LABEL) // 2] for code in codes]
        if codes:
            states = np.where(states >= LABEL, LABEL + 2 * np.searchsorted(codes, states), states)
        kept = states != GONE
        ids = (self.index.ids[slots] * kept).astype("<i8").tobytes()
        times = (self.index.times[slots] * kept).astype("<i8").tobytes()
        kinds = states.astype("<i2").tobytes()
        schema = self._schemas.items[chunks[0].schema]
        for chunk, own in zip(chunks, rows, strict=True):
            a = chunk.serial - chunks[0].serial
            b = a + chunk.length
            wide = slice(8 * a, 8 * b)
            value = ChunkValue(
                schema, ids[wide], times[wide], kinds[2 * a : 2 * b], labels, cast(Any, Raw(own))
            )
            self._changes[waiting_format.chunk_key(chunk.serial, chunk.length)] = (
                waiting_format.seal(value)
            )

    def changes(self) -> dict[bytes, bytes | None]:
        changes, self._changes = self._changes, {}
        if self._log and self.watermark.times != self._logged:
            changes[waiting_format.TIMES_KEY] = waiting_format.seal(
                TimesValue(self.watermark.times)
            )
            self._logged = self.watermark.times
        if self._log and self.campaign != self._committed_campaign:
            changes[waiting_format.CAMPAIGN_KEY] = waiting_format.seal(self.campaign)
        return changes

    def restore(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> None:
        """Only each key's last value is opened, so a history that is not compacted costs little."""
        chunks: dict[int, ChunkValue] = {}  # by serial number
        forgotten: list[tuple[int, int]] = []
        for key, data in dict(zip(keys, values, strict=True)).items():
            match (
                waiting_format.parse_key(key),
                None if data is None else waiting_format.unseal(data),
            ):
                case [serial, _], ChunkValue() as value:
                    waiting_format.check_place(serial, value)
                    chunks[serial] = value
                case [serial, length], None:
                    forgotten.append((serial, length))
                case [block], DoneValue(bits):
                    done = np.unpackbits(np.frombuffer(bits, np.uint8))
                    self.index.overwrite(block * BLOCK, done, 1)
                case [block], None:
                    self.index.overwrite(block * BLOCK, np.zeros(BLOCK, np.int16), 1)
                case [], CampaignValue() | None as campaign if key == waiting_format.CAMPAIGN_KEY:
                    self.campaign = campaign or CampaignValue()
                case [], None:
                    self.watermark.times = self._logged = StreamTimes()
                case [], TimesValue(times):
                    self.watermark.times = self._logged = times
        # These go first: once a block is empty, a new owner may use its serial numbers again.
        self.row_store.remove(spans := _spans(forgotten))
        for serial, length in spans:
            self.index.overwrite(serial, np.zeros(length, np.int16), ~1)
        runs: list[list[tuple[int, ChunkValue]]] = []  # each can be applied as one
        for chunk in sorted(chunks.items()):
            if not (runs and _continues(*runs[-1][-1], *chunk)):
                runs.append([])
            runs[-1].append(chunk)
        for run in runs:
            self._restore_chunks(run)

    def _restore_chunks(self, run: list[tuple[int, ChunkValue]]) -> None:
        serial, first = run[0]
        states = np.frombuffer(b"".join(value.states for _, value in run), "<i2")
        codes = [LABEL + 2 * self._classes.code(name) for name in first.labels]
        if not 0 <= states.min() <= states.max() < LABEL + 2 * len(codes):
            raise waiting_format.malformed()
        states = np.array([*range(0, LABEL, 2), *codes])[states // 2]
        times = np.frombuffer(b"".join(value.times for _, value in run), "<i8")
        slots = self.index.overwrite(serial, states, ~1, create=True)
        self.index.ids[slots] = np.frombuffer(b"".join(value.ids for _, value in run), "<i8")
        self.index.times[slots] = times
        cuts = [(start - serial, start - serial + len(value.rows)) for start, value in run]
        self.row_store.remove([(serial, len(states))])  # an earlier value may have had erased rows
        self.row_store.add(
            _chunks(serial, cuts, times, self._schemas.code(first.schema)),
            [msgpack.encode(value.rows) for _, value in run],
        )

    def commit(self, may_move: bool) -> None:
        self.row_store.commit()
        self.index.commit(may_move)
        self._committed_campaign = self.campaign
        self._committed = (self.watermark.times, self._logged)

    def rollback(self) -> None:
        self.row_store.rollback()
        self.index.rollback()
        self.watermark.times, self._logged = self._committed
        self.campaign = self._committed_campaign
        self._changes.clear()


def _chunks(serial: int, cuts: list[tuple[int, int]], times: Ints, schema: int) -> list[Chunk]:
    newest = np.maximum.reduceat(times, [start for start, _ in cuts]).tolist()
    return [
        Chunk(serial + start, end - start, schema, time)
        for (start, end), time in zip(cuts, newest, strict=True)
    ]


def _spans(runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join the runs that are neighbours in a block. Each is a first serial number and a length."""
    spans: list[tuple[int, int]] = []
    for serial, length in sorted(runs):
        if spans and sum(spans[-1]) == serial and serial % BLOCK:
            spans[-1] = spans[-1][0], spans[-1][1] + length
        else:
            spans.append((serial, length))
    return spans


def _continues(serial: int, value: ChunkValue, next_serial: int, following: ChunkValue) -> bool:
    adjacent = next_serial == serial + len(value.rows) and next_serial % BLOCK != 0
    return adjacent and (value.schema, value.labels) == (following.schema, following.labels)
