"""From decoded structs to NumPy columns, without touching each value from Python.

msgspec writes the structs as MessagePack in one call. Every struct has the same keys in the same
order, so one compiled pass can step from value to value and drop each into its column. That is
about three times as fast as `np.fromiter` over attributes.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.jit import entry, inlined, step
from stream_nb.columns.rows import MISSING, Bytes, Codes, Floats

SKIP = -1

_encode = msgspec.msgpack.Encoder().encode
_NIL, _ARRAY, _ARRAY16, _ARRAY32 = 0xC0, 0x90, 0xDC, 0xDD


class Leaves(NamedTuple):
    """An entry for each value of a struct, nested ones included."""

    gaps: Codes  # the bytes of keys and headers before it
    number_columns: Codes  # its column among the numbers, or SKIP
    code_columns: Codes  # likewise among the codes


class _Distinct(NamedTuple):
    slots: Codes  # a hash table: 1 + the code of a value, or 0
    starts: NDArray[np.int64]  # of each code's value in `data`
    data: Bytes


def _tag_table() -> Codes:
    """For each MessagePack tag: the bytes in its value, and how many after it give more length.

    An array has 0 bytes here, since its items have to be walked.
    """
    table = np.zeros((256, 2), np.int32)
    table[:, 0] = 1
    table[0xA0:0xC0, 0] += np.arange(32, dtype=np.int32)  # short strings
    table[0xCB:0xD4, 0] += (8, 1, 2, 4, 8, 1, 2, 4, 8)  # float64, unsigned and signed integers
    table[0xD9:0xDC] += ((1, 1), (2, 2), (4, 4))  # longer strings
    table[_ARRAY : _ARRAY + 16] = table[_ARRAY16 : _ARRAY32 + 1] = 0
    return table


_TAGS = _tag_table()


def header_size(items: int) -> int:
    """Of an array or a map."""
    return 1 if items < 1 << 4 else 3 if items < 1 << 16 else 5


class Unpacker:
    def __init__(self, leaves: Leaves) -> None:
        self._leaves = leaves
        self._numbers = leaves.number_columns.max(initial=SKIP) + 1
        self._codes = leaves.code_columns.max(initial=SKIP) + 1
        self._coded = int(np.count_nonzero(leaves.code_columns != SKIP))

    def unpack(self, parts: Iterable[Sequence[Any]]) -> tuple[Floats, Codes, list[Any]]:
        """Return the numbers, and the coded values as indices into a list of the distinct ones."""
        n, packed_parts = 0, []
        for structs in parts:
            packed_parts.append(memoryview(_encode(structs))[header_size(len(structs)) :])
            n += len(structs)
        return self.read(np.frombuffer(bytearray().join(packed_parts), np.uint8), n)

    def read(self, data: Bytes, n: int) -> tuple[Floats, Codes, list[Any]]:
        """`data` must hold exactly n such structs: nothing checks that."""
        numbers = np.full((n, self._numbers), np.nan)
        codes = np.full((n, self._codes), MISSING, np.int32)
        slots = np.zeros(2 << (n * self._coded).bit_length(), np.int32)
        distinct = _Distinct(
            slots, np.empty(n * self._coded, np.int64), np.empty(len(data), np.uint8)
        )
        count, size = _walk(data, self._leaves, numbers.view(np.uint64), codes, distinct)
        packed = bytes([_ARRAY32]) + count.to_bytes(4) + distinct.data[:size].tobytes()
        return numbers, codes, msgspec.msgpack.decode(packed)


# Indices are cast to unsigned below, which spares Numba's check for negative ones.


@entry
def _walk(
    data: Bytes, leaves: Leaves, bits: NDArray[np.uint64], codes: Codes, distinct: _Distinct
) -> tuple[int, int]:
    slots, starts, kept = distinct
    at = count = size = 0
    for row in range(len(codes)):
        for leaf in range(len(leaves.gaps)):
            start = at + leaves.gaps[leaf]
            tag = data[np.uint64(start)]
            if leaves.number_columns[leaf] != SKIP and tag != _NIL:
                bits[row, np.uint64(leaves.number_columns[leaf])] = _big_endian(data, start + 1, 8)
                at = start + 9
                continue
            at = _scalar_end(data, start)
            if at == start:
                at = _array_end(data, start)
            if leaves.code_columns[leaf] == SKIP or tag == _NIL:
                continue
            slot = _hash(data, start, at) & (len(slots) - 1)
            while slots[slot] and not _same(data, start, at, kept, starts[slots[slot] - 1]):
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot]:
                starts[count] = size
                for i in range(start, at):
                    kept[size] = data[i]
                    size += 1
                count += 1
                slots[slot] = count
            codes[row, np.uint64(leaves.code_columns[leaf])] = slots[slot] - 1
    return count, size


@inlined
def _scalar_end(data: Bytes, start: int) -> int:
    tag = data[np.uint64(start)]
    end: int = start + _TAGS[tag, 0] + np.int64(_big_endian(data, start + 1, _TAGS[tag, 1]))
    return end


@step
def _array_end(data: Bytes, start: int) -> int:
    """Its items are scalars."""
    tag = data[np.uint64(start)]
    width = 2 if tag == _ARRAY16 else 4 if tag == _ARRAY32 else 0
    at = start + 1 + width
    for _ in range(np.int64(_big_endian(data, start + 1, width)) if width else np.int64(tag & 15)):
        at = _scalar_end(data, at)
    return at


@inlined
def _big_endian(data: Bytes, start: int, width: int) -> np.uint64:
    value = np.uint64(0)
    for i in range(width):
        value = value << np.uint64(8) | data[np.uint64(start + i)]
    return value


@inlined
def _hash(data: Bytes, start: int, end: int) -> int:
    value = 0
    for i in range(start, end):
        value = (value + data[np.uint64(i)]) * 0x2545F4914F6CDD1D
    return value >> 32


@inlined
def _same(data: Bytes, start: int, end: int, other: Bytes, other_start: int) -> bool:
    """A value begins with its type and length, so a shorter one differs before it ends."""
    i = 0
    while start + i < end and data[np.uint64(start + i)] == other[np.uint64(other_start + i)]:
        i += 1
    return start + i == end
