"""Whether a body ends exactly where its schema says, checked before a library decodes it.

Avro has no delimiters. In a batch, one damaged record would shift all that follow, and a few bytes
can claim a list that takes hours to read. This steps over the values, and keeps none.
"""

from collections.abc import Sequence

import numpy as np

from stream_nb.columns.jit import entry, inlined
from stream_nb.columns.rows import Bytes, Ints
from stream_nb.formats.decoded import Fault
from stream_nb.formats.json_events.limits import MAX_NESTING, TOO_DEEP
from stream_nb.formats.registry.avro.avro_types import AvroType

_FIXED, _RANGE, _LONG, _BYTES, _STRING, _UNION, _ARRAY, _RECORD, _INT = range(9)
_SIZES = {"null": 0, "float": 4, "double": 8}
_STEPS = {"long": _LONG, "bytes": _BYTES, "string": _STRING, "union": _UNION, "array": _ARRAY}
_STEPS |= {"record": _RECORD, "int": _INT, "boolean": _RANGE, "enum": _RANGE}
_VALUES_PER_BYTE, _FREE_VALUES = 16, 20_000  # a null or an empty record takes no byte
_WHOLE, _DAMAGED, _TOO_DEEP = range(3)
_FAULTS = {
    _DAMAGED: Fault("bad_body", "the record does not fit its Avro schema"),
    _TOO_DEEP: TOO_DEEP,
}


class Bounds:
    def __init__(self, root: AvroType) -> None:
        places, types, rows, links = {root: 0}, [root], [], list[int]()
        for avro in types:  # which grows
            step = _STEPS.get(avro.kind, _FIXED)
            count = len(avro.children or avro.symbols) or _SIZES.get(avro.kind, avro.size)
            rows.append((step, -1 if avro.kind == "boolean" else count, len(links)))
            for child in avro.children.values():
                if child not in places:
                    places[child] = len(types)
                    types.append(child)
                links.append(places[child])
        self._types, self._links = np.array(rows, np.int64), np.array(links, np.int64)

    def faults(self, bodies: Sequence[bytes], joined: bytes) -> dict[int, Fault]:
        verdicts = np.fromiter(map(len, bodies), np.int64, len(bodies))
        stack = np.empty((MAX_NESTING, 2), np.int64)
        _check(np.frombuffer(joined, np.uint8), verdicts, self._types, self._links, stack)
        return {at: _FAULTS[verdicts[at]] for at in np.flatnonzero(verdicts).tolist()}


@entry
def _check(data: Bytes, sizes: Ints, types: Ints, links: Ints, stack: Ints) -> None:
    """Replace each size with a verdict."""
    start = 0
    for record in range(len(sizes)):
        end = start + sizes[record]
        sizes[record] = _verdict(data, start, end, types, links, stack)
        start = end


@inlined
def _verdict(data: Bytes, at: int, end: int, types: Ints, links: Ints, stack: Ints) -> int:
    """The stack holds each open record or array, with the fields or items that are left."""
    current = depth = 0
    for _ in range(_FREE_VALUES + _VALUES_PER_BYTE * (end - at)):
        step, count, first = types[current, 0], types[current, 1], types[current, 2]
        if step == _FIXED:
            at += count
        elif step in (_RECORD, _ARRAY):
            if depth == len(stack):
                return _TOO_DEEP
            stack[depth, 0], stack[depth, 1] = current, count if step == _RECORD else 0
            depth += 1
        elif count < 0:  # a boolean
            at = at + 1 if at < end and data[at] <= 1 else end + 1
        else:
            number, at = _number(data, at, end)
            if step in (_BYTES, _STRING):
                if not 0 <= number <= end - at:
                    return _DAMAGED
                if step == _STRING and not _is_utf8(data, at, at + number):
                    return _DAMAGED
                at += number
            elif step == _INT:
                if not -(2**31) <= number < 2**31:
                    return _DAMAGED
            elif step != _LONG and not 0 <= number < count:
                return _DAMAGED
            elif step == _UNION:
                current = links[first + number]
                continue
        while depth and at <= end and not stack[depth - 1, 1]:
            if types[stack[depth - 1, 0], 0] == _ARRAY:
                items, at = _number(data, at, end)
                if items < 0:  # the block's size in bytes follows
                    at = _number(data, at, end)[1]
                stack[depth - 1, 1] = abs(items)
            if not stack[depth - 1, 1]:
                depth -= 1
        if at > end or not depth:
            return _WHOLE if at == end else _DAMAGED
        parent, left = stack[depth - 1, 0], stack[depth - 1, 1]
        stack[depth - 1, 1] = left - 1
        is_record = types[parent, 0] == _RECORD
        current = links[types[parent, 2] + (types[parent, 1] - left if is_record else 0)]
    return _DAMAGED


@inlined
def _number(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and where it ends: past `end` if it is cut short or too long."""
    bits = shift = 0
    while at < end and (shift < 63 or data[np.uint64(at)] <= 1):
        byte = np.int64(data[np.uint64(at)])
        bits |= (byte & 0x7F) << shift  # type: ignore[assignment]
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return (bits >> 1 & (2**63 - 1)) ^ -(bits & 1), at
    return 0, end + 1


@inlined
def _is_utf8(data: Bytes, at: int, end: int) -> bool:
    while at < end:
        lead = data[np.uint64(at)]
        at += 1
        if lead < 0x80:
            continue
        more = 1 if lead < 0xE0 else 2 if lead < 0xF0 else 3
        if not 0xC2 <= lead <= 0xF4 or at + more > end:
            return False
        low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        for _ in range(more):
            if not low <= data[np.uint64(at)] <= high:
                return False
            at, low, high = at + 1, 0x80, 0xBF
    return True
