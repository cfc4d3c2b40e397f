"""Waiting rows as bytes. Each is fetched and erased by itself, so each stands alone.

A row is a MessagePack array: its numbers and some more as doubles, then its other features as
text. A chunk's rows are stored together, as an array of such byte strings.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.jit import compiled, step
from stream_nb.columns.packing import checked_rows, refusing_damage
from stream_nb.columns.rows import MISSING, Bytes, Floats, Ints, Rows, Schema, compact, recode
from stream_nb.formats.objects.unpack import SKIP, Leaves, Unpacker

_encode = msgspec.msgpack.Encoder().encode
_SHORT_TEXT, _TEXT, _BINARY = 0xA0, 0xD9, 0xC4  # tags; the last two have 8, 16 and 32-bit forms


class PackedRows(NamedTuple):
    data: Bytes
    starts: Ints
    sizes: Ints

    def take(self, index: Ints) -> PackedRows:
        return PackedRows(self.data, self.starts[index], self.sizes[index])

    def compacted(self) -> PackedRows:
        """With nothing else in its data, and in order."""
        return PackedRows(_gather(*self), self.sizes.cumsum() - self.sizes, self.sizes)

    @classmethod
    def concat(cls, parts: Sequence[PackedRows]) -> PackedRows:
        parts = [part for part in parts if len(part.sizes)] or [NO_ROWS]
        if len(parts) == 1:
            return parts[0]
        shifts = np.cumsum([0, *(len(part.data) for part in parts)])
        return cls(
            np.concatenate([part.data for part in parts]),
            np.concatenate([part.starts + at for part, at in zip(parts, shifts, strict=False)]),
            np.concatenate([part.sizes for part in parts]),
        )


NO_ROWS = PackedRows(np.zeros(0, np.uint8), np.arange(0), np.arange(0))


def in_chunks(chunks: Sequence[bytes], lengths: Ints) -> PackedRows:
    """The rows of chunks that we packed ourselves, and that have these lengths."""
    data = np.frombuffer(bytearray().join(chunks), np.uint8)
    return PackedRows(data, *_find_rows(data, lengths))


def pack_rows(rows: Rows, extra: Floats) -> list[bytes]:
    doubles = np.ascontiguousarray(np.column_stack([rows.numbers, extra]), "<f8")
    fixed = doubles.view(f"V{8 * doubles.shape[1]}").ravel().tolist()
    categories = np.array([*rows.values, ""], object)[rows.codes.T].tolist()
    return list(map(_encode, zip(fixed, *categories, *rows.texts.T.tolist(), strict=True)))


def unpack_rows(packed: PackedRows, stored: Schema, extras: int) -> tuple[Rows, Floats]:
    """They may have come from Kafka, so they are checked before the decoder's walk."""
    data, starts, _ = packed = packed.compacted()
    numeric, discrete, texts = len(stored.numeric), len(stored.discrete), len(stored.text)
    size, width = 8 * (numeric + extras), discrete + texts
    header = _encode([bytes(size), *[None] * width])[: -size - width]
    with refusing_damage():
        if not _are_whole(*packed, np.frombuffer(header, np.uint8), size, width):
            raise ValueError("a row is not as its schema says")
        doubles = _gather(data, starts + len(header), np.full(len(starts), size)).view("<f8")
        numbers, extra = np.hsplit(doubles.reshape(len(starts), -1), [numeric])
        gaps, columns = np.zeros(width, np.int32), np.arange(width, dtype=np.int32)
        gaps[:1] = len(header) + size
        unpacker = Unpacker(Leaves(gaps, np.full_like(columns, SKIP), columns))
        _, codes, strings = unpacker.read(data, len(starts))
        present = [code if string else MISSING for code, string in enumerate(strings)]
        categories, values = compact(recode(codes[:, :discrete], present), strings)
        written = np.array(strings, object)[codes[:, discrete:]]
        return checked_rows(len(starts), numbers, categories, values, written, stored), extra


def warm_up() -> None:
    """Compile now: a pause of seconds would time out a transaction."""
    schema = Schema({"x": "categorical"})
    chunk = _encode(pack_rows(Rows.blank(schema, 1), np.zeros((1, 1))))
    unpack_rows(in_chunks([chunk], np.ones(1, np.int64)), schema, 1)


@compiled
def _gather(data: Bytes, starts: Ints, sizes: Ints) -> Bytes:
    out, at = np.empty(sizes.sum(), np.uint8), 0
    for row in range(len(starts)):
        start = starts[row]
        for i in range(sizes[row]):
            out[np.uint64(at + i)] = data[np.uint64(start + i)]
        at += sizes[row]
    return out


@compiled
def _find_rows(data: Bytes, lengths: Ints) -> tuple[Ints, Ints]:
    starts, sizes = np.empty(lengths.sum(), np.int64), np.empty(lengths.sum(), np.int64)
    at = row = 0
    for length in lengths:
        at += 1 if length < 16 else 3
        for _ in range(length):
            starts[row], sizes[row] = _contents(data, at, _BINARY)
            at, row = starts[row] + sizes[row], row + 1
    return starts, sizes


@compiled
def _are_whole(
    data: Bytes, starts: Ints, sizes: Ints, header: Bytes, size: int, width: int
) -> bool:
    """Whether each row is the header, `size` bytes, and `width` texts."""
    for row in range(len(starts)):
        at, end = starts[row] + len(header) + size, starts[row] + sizes[row]
        for i in range(len(header)):
            if at > end or data[starts[row] + i] != header[i]:
                return False
        for _ in range(width):
            tag = data[at] if at < end else 0
            if _SHORT_TEXT <= tag < _SHORT_TEXT + 32:
                at += 1 + tag - _SHORT_TEXT
            elif _TEXT <= tag < _TEXT + 3 and at + (1 << tag - _TEXT) < end:
                at, length = _contents(data, at, _TEXT)
                at += length
            else:
                return False
        if at != end:
            return False
    return True


@step
def _contents(data: Bytes, at: int, first_tag: int) -> tuple[int, int]:
    """The start and size of a value whose tag is followed by its size."""
    start, size = at + 1 + (1 << data[at] - first_tag), 0
    for place in range(at + 1, start):
        size = size << 8 | data[place]
    return start, size
