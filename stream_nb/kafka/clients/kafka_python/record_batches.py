"""The records inside a Kafka record batch of format 2, read and written many at a time.

A record is a run of zigzag varints and bytes: its length, an attributes byte, the differences of
its timestamp and offset from the batch's, the key, the value, and the headers. A key or value is
its length, or -1 for none, and then its bytes.
"""

from collections.abc import Buffer, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.jit import compiled, inlined, step
from stream_nb.columns.lines import Lines
from stream_nb.columns.rows import Bytes, Ints
from stream_nb.columns.varints import varint
from stream_nb.kafka.clients.kafka_python.partitioner import partitions_of
from stream_nb.kafka.protocols import Blobs, Headers

OVERHEAD = 21  # the most that a record adds to its key and value
MAX_RECORDS = 1_000_000  # the most that librdkafka puts in a batch
_LOW_63_BITS = 2**63 - 1
_LEAST_BYTES = 7  # of a record
_NIL, _BINARY, _ARRAY = 0xC0, 0xC6, 0xDD  # MessagePack's tags; the last two have a 32-bit length

_Column = list[bytes | None]
_Joined = tuple[Bytes, Ints, Ints]  # fields end to end, their starts, and their sizes or -1


def read(body: Buffer, count: int) -> tuple[Ints, Ints, _Column, _Column, _Column]:
    """The differences of timestamp and offset, the keys, the values, and the unread headers."""
    data = np.frombuffer(memoryview(body).toreadonly(), np.uint8)
    if count > MAX_RECORDS:
        raise ValueError(f"it claims more than {MAX_RECORDS:,} records")
    if not 0 <= count * _LEAST_BYTES <= len(data):
        raise ValueError("it is damaged")
    found = np.empty((8, count), np.int64)
    if _scan(data, found) != len(data):
        raise ValueError("it is damaged")
    has_headers = (found[7] - found[6] > 1).any()
    headers: _Column = _slices(data, found[6:]) if has_headers else [None] * count
    return found[0], found[1], _slices(data, found[2:4]), _slices(data, found[4:6]), headers


def header(headers: Iterable[bytes | None], name: str) -> _Column:
    """From each record's unread headers, the last of that name."""
    wanted = name.encode()
    return [_header(each, wanted) if each and wanted in each else None for each in headers]


@lru_cache(maxsize=256)
def _header(data: bytes, name: bytes) -> bytes | None:
    start, end = _find_header(np.frombuffer(data, np.uint8), np.frombuffer(name, np.uint8))
    return None if end < start else data[start:end]


def _slices(data: Bytes, spans: Ints) -> _Column:
    """msgspec makes all the objects in one call."""
    found: _Column = msgspec.msgpack.decode(_as_message_pack(data, spans).data)
    return found


class Unwritten(NamedTuple):
    keys: _Joined
    values: _Joined
    headers: _Joined  # as they are written

    @classmethod
    def of(cls, keys: Blobs, values: Blobs, headers: Headers = ()) -> Unwritten:
        if not headers:
            starts = np.zeros(len(keys), np.int64)
            none = np.frombuffer(varint(0), np.uint8), starts, starts + 1
            return cls(_joined(keys), _joined(values), none)
        written = [varint(len(own)) + b"".join(map(_written_header, own)) for own in headers]
        return cls(_joined(keys), _joined(values), _joined(written))

    def sizes(self) -> Ints:
        """The most that each record takes."""
        sizes: Ints = self.keys[2] + self.values[2] + self.headers[2] + OVERHEAD + 2
        return sizes

    def written(self, index: Ints, first_offset: int) -> memoryview:
        """These records, with the batch's timestamp and with offsets that count up."""
        return _write(*self, index, first_offset).data


@lru_cache(maxsize=256)
def _written_header(pair: tuple[str, bytes]) -> bytes:
    name, value = pair[0].encode(), pair[1]
    return varint(len(name)) + name + varint(len(value)) + value


def warm_up() -> None:
    """Compile now: a pause of seconds would time out a transaction."""
    records = Unwritten.of([b"key"], [b"value"])
    partitions_of(*records.keys, 1, 0)
    are_in_order(read(records.written(np.arange(1), 0), 1)[1], 0)
    header([b"name"], "name")


def _joined(fields: Blobs) -> _Joined:
    if isinstance(fields, Lines):
        return fields.spans
    try:
        data, sizes = b"".join(fields), np.fromiter(map(len, fields), np.int64, len(fields))  # type: ignore[arg-type]
    except TypeError:
        data = b"".join(filter(None, fields))
        sizes = np.array([-1 if field is None else len(field) for field in fields], np.int64)
    lengths = np.maximum(sizes, 0)
    return np.frombuffer(data, np.uint8), lengths.cumsum() - lengths, sizes


@compiled
def are_in_order(offsets: Ints, last: int) -> bool:
    before = -1
    for offset in offsets:
        if not before < offset <= last:
            return False
        before = offset
    return True


@compiled
def _as_message_pack(data: Bytes, spans: Ints) -> Bytes:
    starts, ends = spans[0], spans[1]
    out = np.empty(5 + 6 * len(starts) + (ends - starts).sum(), np.uint8)
    at = _put_tag(out, 0, _ARRAY, len(starts))
    for record in range(len(starts)):
        size = ends[record] - starts[record]
        if size < 0:
            out[at], at = _NIL, at + 1
        else:
            at = _copy(out, _put_tag(out, at, _BINARY, size), data, starts[record], size)
    return out[:at]


@step
def _put_tag(out: Bytes, at: int, tag: int, length: int) -> int:
    out[at] = tag
    for i in range(4):
        out[at + 4 - i] = length >> 8 * i & 0xFF
    return at + 5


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
def _write(keys: _Joined, values: _Joined, headers: _Joined, index: Ints, offset: int) -> Bytes:
    (key_bytes, key_starts, key_sizes), (value_bytes, value_starts, value_sizes) = keys, values
    header_bytes, header_starts, header_sizes = headers
    at = room = 0
    for record in index:
        room += key_sizes[record] + value_sizes[record] + header_sizes[record] + OVERHEAD + 2
    out = np.empty(room, np.uint8)
    for record in index:
        key, value = key_sizes[record], value_sizes[record]
        length = 2 + _width(offset) + _width(key) + _width(value) + header_sizes[record]
        at = _put(out, at, length + max(key, 0) + max(value, 0))
        out[at] = out[at + 1] = 0  # the attributes and the timestamp
        at, offset = _put(out, at + 2, offset), offset + 1
        at = _copy(out, _put(out, at, key), key_bytes, key_starts[record], key)
        at = _copy(out, _put(out, at, value), value_bytes, value_starts[record], value)
        at = _copy(out, at, header_bytes, header_starts[record], header_sizes[record])
    return out[:at]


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


@step
def _put(out: Bytes, at: int, number: int) -> int:
    zigzag = (number << 1) ^ (number >> 63)
    while zigzag >= 0x80:
        out[at] = zigzag & 0x7F | 0x80
        at, zigzag = at + 1, zigzag >> 7
    out[at] = zigzag
    return at + 1


@step
def _copy(out: Bytes, at: int, source: Bytes, start: int, size: int) -> int:
    for i in range(size):
        out[np.uint64(at + i)] = source[np.uint64(start + i)]
    return at + max(size, 0)


@compiled
def _width(number: int) -> int:
    width = 1
    while number >= 1 << (7 * width - 1):
        width += 1
    return width
