"""From decoded structs to NumPy columns, without touching each value from Python.

msgspec writes the structs as MessagePack in one call. Every struct has the same leaves in the
same order, so one compiled pass can drop each leaf into its column. That is about three times as
fast as `np.fromiter` over attributes.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.jit import compiled, inlined
from stream_nb.model.names import Scalar
from stream_nb.model.rows import MISSING, Codes, Floats

SKIP = -1

Bytes = NDArray[np.uint8]

_NIL, _ARRAY32 = 0xC0, 0xDD


def _tag_table() -> Codes:
    """For each MessagePack tag: the bytes in its token, and how many after it give a length."""
    table = np.zeros((256, 2), np.int32)
    table[:, 0] = 1
    table[0xA0:0xC0, 0] += np.arange(32, dtype=np.int32)  # short strings
    table[0xCB:0xD4, 0] += (8, 1, 2, 4, 8, 1, 2, 4, 8)  # float64, unsigned and signed integers
    table[0xD9:0xE0, 0] += (1, 2, 4, 2, 4, 2, 4)  # longer strings, headers of arrays and maps
    table[0xD9:0xDC, 1] = (1, 2, 4)
    return table


_TAGS = _tag_table()


def unpack(
    structs: Sequence[Any], number_columns: Codes, code_columns: Codes
) -> tuple[Floats, Codes, list[Scalar]]:
    """Return the numbers, and the other wanted leaves as indices into their distinct values.

    The two arguments give each leaf's column in the one result or the other, or SKIP.
    """
    data = np.frombuffer(msgspec.msgpack.encode(structs), np.uint8)
    bits = np.full((len(structs), number_columns.max() + 1), np.nan).view(np.uint64)
    codes = np.full((len(structs), code_columns.max() + 1), MISSING, np.int32)
    slots = np.zeros(2 << (len(structs) * int((code_columns != SKIP).sum())).bit_length(), np.int32)
    starts = np.empty(len(slots) // 2, np.int64)
    distinct = np.empty(len(data), np.uint8)
    count, size = _walk(data, number_columns, code_columns, bits, codes, slots, starts, distinct)
    header = bytes([_ARRAY32]) + count.to_bytes(4)
    return bits.view(np.float64), codes, msgspec.msgpack.decode(header + distinct[:size].tobytes())


@compiled
def _walk(
    data: Bytes,
    number_columns: Codes,
    code_columns: Codes,
    bits: NDArray[np.uint64],
    codes: Codes,
    slots: Codes,  # a hash table: 1 + the code of a distinct token, or 0
    starts: NDArray[np.int64],  # of each code's token in `distinct`
    distinct: Bytes,
) -> tuple[int, int]:
    count = size = 0
    at = _skip(data, 0)
    for row in range(len(codes)):
        for leaf in range(len(number_columns)):
            while _is_map(data[np.uint64(at)]):
                at = _skip(data, at)
            start = _skip(data, at)  # past the key
            while _is_map(data[np.uint64(start)]):
                start = _skip(data, _skip(data, start))
            at = _skip(data, start)
            if data[np.uint64(start)] == _NIL:
                continue
            if number_columns[leaf] != SKIP:
                bits[row, number_columns[leaf]] = _big_endian(data, start + 1, 8)
            elif code_columns[leaf] != SKIP:
                slot = _hash(data, start, at) & (len(slots) - 1)
                while slots[slot] and not _same(data, start, at, distinct, starts[slots[slot] - 1]):
                    slot = (slot + 1) & (len(slots) - 1)
                if not slots[slot]:
                    starts[count] = size
                    for i in range(start, at):
                        distinct[size] = data[i]
                        size += 1
                    count += 1
                    slots[slot] = count
                codes[row, code_columns[leaf]] = slots[slot] - 1
    return count, size


# Indices are cast to unsigned below, which spares Numba's check for negative ones.


@inlined
def _is_map(tag: int) -> bool:
    return tag >> 4 == 0x8 or tag >> 1 == 0x6F


@compiled
def _skip(data: Bytes, at: int) -> int:
    """The end of the token at `at`. An array's or map's token is its header alone."""
    tag = data[np.uint64(at)]
    return int(at + _TAGS[tag, 0] + np.int64(_big_endian(data, at + 1, _TAGS[tag, 1])))


@compiled
def _big_endian(data: Bytes, start: int, width: int) -> np.uint64:
    value = np.uint64(0)
    for i in range(width):
        value = value << np.uint64(8) | data[np.uint64(start + i)]
    return value


@compiled
def _hash(data: Bytes, start: int, end: int) -> int:
    value = 0
    for i in range(start, end):
        value = (value + data[np.uint64(i)]) * 0x2545F4914F6CDD1D
    return value >> 32


@compiled
def _same(data: Bytes, start: int, end: int, other: Bytes, other_start: int) -> bool:
    """A token begins with its type and length, so a shorter one differs before it ends."""
    i = 0
    while start + i < end and data[np.uint64(start + i)] == other[np.uint64(other_start + i)]:
        i += 1
    return start + i == end
