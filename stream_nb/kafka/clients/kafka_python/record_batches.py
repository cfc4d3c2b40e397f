"""The records inside a Kafka record batch of format 2, read and written many at a time.

A record is a run of zigzag varints and bytes: its length, an attributes byte, the differences of
its timestamp and offset from the batch's, the key, the value, and the headers. A key or value is
its length, or -1 for none, and then its bytes.
"""

from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np

from stream_nb.columns.jit import compiled, inlined
from stream_nb.columns.rows import Bytes, Ints
from stream_nb.kafka.protocols import Blobs

OVERHEAD = 21  # the most that a record adds to its key and value
MAX_RECORDS = 1_000_000  # the most that librdkafka puts in a batch
_LOW_63_BITS = 2**63 - 1
_LEAST_BYTES = 7  # of a record


def read(data: bytes, count: int) -> tuple[Ints, Ints, Blobs, Blobs, Blobs]:
    """The differences of timestamp and offset, the keys, the values, and the unread headers."""
    if count > MAX_RECORDS:
        raise ValueError(f"it claims more than {MAX_RECORDS:,} records")
    if not 0 <= count * _LEAST_BYTES <= len(data):
        raise ValueError("it is damaged")
    found = np.empty((8, count), np.int64)
    if _scan(np.frombuffer(data, np.uint8), found) != len(data):
        raise ValueError("it is damaged")
    has_headers = (found[7] - found[6] > 1).any()
    headers = _slices(data, found[6:]) if has_headers else [None] * count
    return found[0], found[1], _slices(data, found[2:4]), _slices(data, found[4:6]), headers


def header(headers: Iterable[bytes | None], name: str) -> Blobs:
    """From each record's unread headers, the last of that name."""
    wanted = name.encode()
    return [_header(each, wanted) if each and wanted in each else None for each in headers]


@lru_cache(maxsize=256)
def _header(data: bytes, name: bytes) -> bytes | None:
    start, end = _find_header(np.frombuffer(data, np.uint8), np.frombuffer(name, np.uint8))
    return None if end < start else data[start:end]


def _slices(data: bytes, spans: Ints) -> Blobs:
    return [None if end < at else data[at:end] for at, end in zip(*spans.tolist(), strict=True)]


def write(keys: Blobs, values: Blobs, first_offset: int) -> memoryview:
    """Records with the batch's timestamp, and with offsets that count up from `first_offset`."""
    (key_bytes, key_sizes), (value_bytes, value_sizes) = _joined(keys), _joined(values)
    out = np.empty(len(key_bytes) + len(value_bytes) + OVERHEAD * len(keys), np.uint8)
    return out[: _fill(key_bytes, key_sizes, value_bytes, value_sizes, first_offset, out)].data


def warm_up() -> None:
    """Compile now: a pause of seconds would time out a transaction."""
    read(bytes(write([b"key"], [b"value"], 0)), 1)
    header([b"name"], "name")


def sizes(fields: Blobs) -> Ints:
    """-1 for none."""
    if all(fields):
        return np.fromiter(map(len, fields), np.int64, len(fields))  # type: ignore[arg-type]
    return np.array([-1 if field is None else len(field) for field in fields], np.int64)


def _joined(fields: Blobs) -> tuple[Bytes, Ints]:
    return np.frombuffer(b"".join(filter(None, fields)), np.uint8), sizes(fields)


@partial(compiled, boundscheck=True)
def _scan(data: Bytes, found: Ints) -> int:
    """Where the last record ends, or -1 after damage."""
    at = 0
    for record in range(found.shape[1]):
        length, at = _get(data, at)
        if not 0 < length <= len(data) - at:
            return -1
        end = at + length
        found[0, record], at = _get(data, at + 1)
        found[1, record], at = _get(data, at)
        for row in (2, 4):
            size, at = _get(data, at)
            if not -1 <= size < length:
                return -1
            found[row, record], found[row + 1, record] = at, at + size
            at += max(size, 0)
        if at >= end:
            return -1
        found[6, record], found[7, record] = at, end
        at = end
    return at


@partial(compiled, boundscheck=True)
def _find_header(data: Bytes, name: Bytes) -> tuple[int, int]:
    """After their count, each header is a name and a value. Damage ends the search."""
    _, at = _get(data, 0)
    start, end = 0, -1
    while at < len(data):
        size, at = _get(data, at)
        if not 0 <= size <= len(data) - at:
            break
        is_wanted = size == len(name)
        for i in range(size if is_wanted else 0):
            is_wanted &= data[at + i] == name[i]
        size, at = _get(data, at + size)
        if not -1 <= size <= len(data) - at:
            break
        if is_wanted:
            start, end = at, at + size
        at += max(size, 0)
    return start, end


@compiled
def _fill(
    keys: Bytes, key_sizes: Ints, values: Bytes, value_sizes: Ints, offset: int, out: Bytes
) -> int:
    at = key_at = value_at = 0
    for record in range(len(key_sizes)):
        key, value = key_sizes[record], value_sizes[record]
        length = 3 + _width(offset + record) + _width(key) + _width(value)
        at = _put(out, at, length + max(key, 0) + max(value, 0))
        out[at] = out[at + 1] = 0  # the attributes and the timestamp
        at = _put(out, at + 2, offset + record)
        at, key_at = _put_field(out, at, keys, key_at, key)
        at, value_at = _put_field(out, at, values, value_at, value)
        out[at] = 0  # no headers
        at += 1
    return at


@inlined
def _get(data: Bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends: past the data if it is cut short or too long."""
    zigzag = shift = 0
    while at < len(data) and shift < 64:
        byte = np.int64(data[at])
        zigzag |= (byte & 0x7F) << shift  # type: ignore[assignment]
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return (zigzag >> 1 & _LOW_63_BITS) ^ -(zigzag & 1), at
    return 0, len(data) + 1


@compiled
def _put(out: Bytes, at: int, number: int) -> int:
    zigzag = (number << 1) ^ (number >> 63)
    while zigzag >= 0x80:
        out[at] = zigzag & 0x7F | 0x80
        at, zigzag = at + 1, zigzag >> 7
    out[at] = zigzag
    return at + 1


@compiled
def _put_field(out: Bytes, at: int, source: Bytes, start: int, size: int) -> tuple[int, int]:
    at = _put(out, at, size)
    for i in range(size):
        out[np.uint64(at + i)] = source[np.uint64(start + i)]
    return at + max(size, 0), start + max(size, 0)


@compiled
def _width(number: int) -> int:
    width = 1
    while number >= 1 << (7 * width - 1):
        width += 1
    return width
