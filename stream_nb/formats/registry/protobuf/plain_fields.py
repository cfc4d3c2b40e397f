"""A batch's numbers, flags and strings, copied from where they lie in the bodies.

Google's library makes a Python object of each value, which takes longer than all else that is
done to an event. It still judges the bodies, and reads every field of another type.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor import FieldDescriptor as Field

from stream_nb.columns import arrow
from stream_nb.columns.arrow import Array
from stream_nb.columns.jit import entry, step, wide
from stream_nb.columns.rows import Bytes, Ints, Mask
from stream_nb.formats.registry.protobuf.field_values import checks_text

_VARINT, _EIGHT_BYTES, _DELIMITED, _FOUR_BYTES = 0, 1, 2, 5
_TYPES: dict[int, tuple[int, Any]] = {  # how each is sent, and what its low bits are
    Field.TYPE_DOUBLE: (_EIGHT_BYTES, np.float64),
    Field.TYPE_FLOAT: (_FOUR_BYTES, np.float32),
    Field.TYPE_INT64: (_VARINT, np.int64),
    Field.TYPE_UINT64: (_VARINT, np.uint64),
    Field.TYPE_INT32: (_VARINT, np.int32),
    Field.TYPE_UINT32: (_VARINT, np.uint32),
    Field.TYPE_BOOL: (_VARINT, bool),
    Field.TYPE_STRING: (_DELIMITED, str),
}
_MAX_NUMBER = 2_048
_VALUE, _START = range(2)  # of a string, the value is its length


def is_plain(field: Any) -> bool:
    """In a oneof, a later field would clear an earlier one."""
    has_rivals = field.containing_oneof and len(field.containing_oneof.fields) > 1
    if field.is_repeated or has_rivals or field.number >= _MAX_NUMBER:
        return False
    return checks_text(field) if field.type == Field.TYPE_STRING else field.type in _TYPES


def read_plain(bodies: Sequence[bytes], fields: Sequence[Any]) -> tuple[dict[str, Array], Mask]:
    """Also says which bodies end where their last field does. Text is not checked."""
    places = np.full(8 * _MAX_NUMBER, -1, np.int64)
    for place, field in enumerate(fields):
        places[field.number << 3 | _TYPES[field.type][0]] = place
    joined, ends = b"".join(bodies), np.fromiter(map(len, bodies), np.int64, len(bodies)).cumsum()
    found, whole = np.zeros((len(fields), 2, len(bodies)), np.int64), np.ones(len(bodies), np.bool_)
    _locate(np.frombuffer(joined, np.uint8), ends, places, found, whole)
    return {f.name: _column(f, own, joined) for f, own in zip(fields, found, strict=True)}, whole


def _column(field: Any, found: Ints, joined: bytes) -> Array:
    values, starts = found
    kind, valid = _TYPES[field.type][1], starts > 0 if field.has_presence else None
    if kind is str:  # every other item of this array is a gap between two strings
        bounds = np.maximum.accumulate(np.column_stack([starts, starts + values]).ravel())
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(joined)]
        spans = pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)
        return spans.take(arrow.wrap(np.arange(0, len(bounds), 2), valid))
    if kind is bool:
        return arrow.wrap(values != 0, valid)
    numbers = values.astype(f"u{np.dtype(kind).itemsize}").view(kind)
    with np.errstate(invalid="ignore"):  # some NaNs signal
        return arrow.wrap(numbers.astype(float) if kind is np.float32 else numbers, valid)


@entry
def _locate(data: Bytes, ends: Ints, places: Ints, found: Ints, whole: Mask) -> None:
    at = wide(0)
    for record in range(len(ends)):
        end = ends[record]
        while at < end:
            tag, start = _varint(data, at, end)
            value, at = 0, end + 1
            if tag & 7 == _VARINT:
                value, at = _varint(data, start, end)
            elif tag & 7 == _DELIMITED:
                value, start = _varint(data, start, end)
                at = start + value if 0 <= value <= end - start else end + 1
            elif tag & 7 == _EIGHT_BYTES or tag & 7 == _FOUR_BYTES:
                at = start + (8 if tag & 7 == _EIGHT_BYTES else 4)
                for n in range(at - start if at <= end else 0):
                    value |= np.int64(data[np.uint64(start + n)]) << 8 * n  # type: ignore[assignment]
            place = places[tag] if 0 <= tag < len(places) else -1
            if at <= end and place >= 0:
                found[place, _VALUE, record], found[place, _START, record] = value, start
        whole[record], at = at == end, end


@step
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """It ends past `end` if it is cut short or too long."""
    bits = shift = 0
    while at < end and shift < 64:
        byte = np.int64(data[np.uint64(at)])
        bits |= (byte & 0x7F) << shift  # type: ignore[assignment]
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return bits, at
    return 0, end + 1


def warm_up() -> None:
    read_plain([b""], [])
