"""The row inside the JSON of Kafka Connect or Debezium, with its decimals and times as numbers.

A record that has no envelope, such as a label that `send` wrote, is taken as it is.
"""

import base64
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from operator import index
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import Ints
from stream_nb.formats import connect_types as types
from stream_nb.formats.decoded import Fault, Faults
from stream_nb.formats.objects.lenient import parse

_MAX_DECIMAL_BYTES, _MAX_SCALE = 128, 1_000
_NOTHING = msgspec.msgpack.encode({})


class _Envelope(msgspec.Struct, gc=False):
    schema: msgspec.Raw = msgspec.Raw()  # far longer than the row, and seldom changes
    payload: Any = msgspec.UNSET


class _Conversion(NamedTuple):
    path: tuple[str, ...]
    convert: Callable[[Any], Any]
    is_time: bool


_DECODER = msgspec.json.Decoder(_Envelope)


class Envelopes:
    def __init__(self, fields: Fields) -> None:
        self._is_change = fields.envelope == "debezium"
        self._time = tuple((fields.time or "").split("."))

    def open(self, values: Sequence[bytes], faults: Faults) -> tuple[list[bytes], Ints]:
        """The rows in MessagePack, and the event times whose unit the schema gave."""
        rows, times = [], np.full(len(values), NO_TIME)
        for at, value in enumerate(values):
            try:
                row, time = self.row(value)
                rows.append(msgspec.msgpack.encode(row))
                times[at] = time
            except (ValueError, OverflowError) as error:
                faults[at] = Fault("invalid_json", f"the envelope cannot be read: {error}")
                rows[at:] = [_NOTHING]
        return rows, times

    def row(self, value: bytes) -> tuple[Any, int]:
        row, conversions = _payload(value)
        root: tuple[str, ...] = ()
        time = NO_TIME
        change = row if self._is_change and _is_change(row) else None
        if change:
            root = ("before" if change["op"] == types.DELETE else "after",)
        for path, convert, is_time in conversions:
            if path[: len(root)] == root:
                converted = _convert(row, path, convert)
                if is_time and converted is not None and path[len(root) :] == self._time:
                    time = converted
        if change:
            row, source = change.get(root[0]) or {}, change.get("source")
            row = parse(row.encode()) if isinstance(row, str) else row  # as MongoDB's is
            if isinstance(row, dict):
                row[types.OPERATION] = change["op"]
                row[types.CHANGED_AT] = source.get("ts_ms") if isinstance(source, dict) else None
        elif self._is_change and row is None:
            row = {types.OPERATION: types.DELETE}
        return row, time


def envelope_of(value: bytes) -> Literal["connect", "debezium"] | None:
    """The one that this record has."""
    try:
        if _is_change(_payload(value)[0]):
            return "debezium"
        event = parse(value)
    except ValueError:
        return None
    return "connect" if isinstance(event, dict) and event.keys() == {"schema", "payload"} else None


def _is_change(row: Any) -> bool:
    return isinstance(row, dict) and "op" in row and ("after" in row or "before" in row)


def _payload(value: bytes) -> tuple[Any, tuple[_Conversion, ...]]:
    try:
        envelope = _DECODER.decode(value)
        if envelope.schema and envelope.payload is not msgspec.UNSET:
            return envelope.payload, _conversions(bytes(envelope.schema))
    except (msgspec.DecodeError, UnicodeDecodeError):
        event = parse(value)
        if isinstance(event, dict) and event.keys() == {"schema", "payload"}:
            return event["payload"], _conversions(msgspec.json.encode(event["schema"]))
        return event, ()
    return parse(value), ()


def _convert(row: Any, path: tuple[str, ...], convert: Callable[[Any], Any]) -> Any:
    """In place. A value that does not fit its type becomes an object, which no field takes."""
    for key in path[:-1]:
        row = row.get(key) if isinstance(row, dict) else None
    if not isinstance(row, dict) or row.get(path[-1]) is None:
        return None
    try:
        row[path[-1]] = converted = convert(row[path[-1]])
    except (ValueError, TypeError, KeyError, OverflowError):
        row[path[-1]], converted = {}, None
    return converted


@lru_cache(maxsize=64)
def _conversions(schema: bytes) -> tuple[_Conversion, ...]:
    try:
        return tuple(_typed_fields(parse(schema) or {}, ()))
    except (AttributeError, KeyError, TypeError):
        raise ValueError("its schema is not one of Kafka Connect") from None


def _typed_fields(schema: Any, path: tuple[str, ...]) -> Iterator[_Conversion]:
    name = schema.get("name")
    if not path or name not in (types.DECIMAL, types.VARIABLE_DECIMAL, *types.TIME_UNITS):
        for child in schema.get("fields", ()):
            yield from _typed_fields(child, (*path, str(child["field"])))
    elif name == types.DECIMAL:
        yield _Conversion(path, partial(_decimal, scale=schema["parameters"]["scale"]), False)
    elif name == types.VARIABLE_DECIMAL:
        yield _Conversion(path, lambda given: _decimal(**given), False)
    else:
        times, parts = types.TIME_UNITS[name]
        yield _Conversion(path, lambda count: (index(count) * times + parts // 2) // parts, True)


def _decimal(value: str | float, scale: str | int) -> float:
    """`decimal.format=NUMERIC` writes a number; otherwise it is base64."""
    if not isinstance(value, str):
        return value
    data, scale = base64.b64decode(value, validate=True), int(scale)
    if len(data) > _MAX_DECIMAL_BYTES or abs(scale) > _MAX_SCALE:
        raise OverflowError
    unscaled = int.from_bytes(data, signed=True)
    return unscaled if scale == 0 and unscaled.bit_length() < 64 else float(f"{unscaled}e{-scale}")
