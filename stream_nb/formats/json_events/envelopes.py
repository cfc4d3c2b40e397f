"""The row inside the JSON of Kafka Connect or Debezium, with its decimals and times as numbers.

A record that has no envelope, such as a label that `send` wrote, is taken as it is.
"""

import base64
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from operator import index
from typing import Any, Literal

import msgspec

from stream_nb.formats import connect_types as types
from stream_nb.formats.decoded import Fault, Faults
from stream_nb.formats.objects.lenient import parse

_Conversion = tuple[tuple[str, ...], Callable[[Any], Any]]  # a field's path, and what reads it


class _Envelope(msgspec.Struct, gc=False):
    schema: msgspec.Raw = msgspec.Raw()  # far longer than the row, and seldom changes
    payload: Any = msgspec.UNSET


_DECODER = msgspec.json.Decoder(_Envelope)


def open_all(values: Sequence[bytes], envelope: str, faults: Faults) -> list[Any]:
    rows = []
    for at, value in enumerate(values):
        try:
            rows.append(row_in(value, envelope))
        except ValueError as error:
            faults[at] = Fault("invalid_json", f"the envelope cannot be read: {error}")
            rows.append({})
    return rows


def row_in(value: bytes, envelope: str) -> Any:
    row, conversions = _payload(value)
    for path, convert in conversions:
        _convert(row, path, convert)
    return changed_row(row) if envelope == "debezium" else row


def changed_row(change: Any) -> Any:
    """The row after the change or, for a delete, before it."""
    if change is None:
        return {types.OPERATION: types.DELETE}
    if not is_change(change):
        return change
    row = change.get("before" if change["op"] == types.DELETE else "after") or {}
    row, source = parse(row.encode()) if isinstance(row, str) else row, change.get("source")
    if isinstance(row, dict):
        at = source.get("ts_ms") if isinstance(source, dict) else None
        row[types.OPERATION] = change["op"]
        row[types.CHANGED_AT] = types.Milliseconds(at) if type(at) is int else at
    return row


def is_change(row: Any) -> bool:
    return isinstance(row, dict) and "op" in row and ("after" in row or "before" in row)


def envelope_of(value: bytes) -> Literal["connect", "debezium"] | None:
    """The one that this record has."""
    try:
        if is_change(_payload(value)[0]):
            return "debezium"
        event = parse(value)
    except ValueError:
        return None
    return "connect" if isinstance(event, dict) and event.keys() == {"schema", "payload"} else None


def _payload(value: bytes) -> tuple[Any, tuple[_Conversion, ...]]:
    try:
        envelope = _DECODER.decode(value)
        if envelope.schema and envelope.payload is not msgspec.UNSET:
            return envelope.payload, _conversions(bytes(envelope.schema))
    except msgspec.DecodeError, UnicodeDecodeError:
        event = parse(value)
        if isinstance(event, dict) and event.keys() == {"schema", "payload"}:
            return event["payload"], _conversions(msgspec.json.encode(event["schema"]))
        return event, ()
    return parse(value), ()


def _convert(row: Any, path: tuple[str, ...], convert: Callable[[Any], Any]) -> None:
    """In place. A value that does not fit its type becomes an object, which no field takes."""
    for key in path[:-1]:
        row = row.get(key) if isinstance(row, dict) else None
    if isinstance(row, dict) and row.get(path[-1]) is not None:
        try:
            row[path[-1]] = convert(row[path[-1]])
        except ValueError, TypeError, OverflowError:
            row[path[-1]] = {}


@lru_cache(maxsize=64)
def _conversions(schema: bytes) -> tuple[_Conversion, ...]:
    try:
        return tuple(_typed_fields(parse(schema) or {}, ()))
    except AttributeError, KeyError, TypeError:
        raise ValueError("its schema is not one of Kafka Connect") from None


def _typed_fields(schema: Any, path: tuple[str, ...]) -> Iterator[_Conversion]:
    name = schema.get("name")
    if not path or name not in (types.DECIMAL, types.VARIABLE_DECIMAL, *types.TIME_UNITS):
        for child in schema.get("fields", ()):
            yield from _typed_fields(child, (*path, str(child["field"])))
    elif name == types.DECIMAL:
        yield path, partial(_decimal, scale=schema["parameters"]["scale"])
    elif name == types.VARIABLE_DECIMAL:
        yield path, lambda given: _decimal(**given)
    else:
        unit = types.TIME_UNITS[name]
        yield path, lambda count: types.Milliseconds(types.in_milliseconds(index(count), unit))


def _decimal(value: str | float, scale: str | int) -> float | str:
    """`decimal.format=NUMERIC` writes a number; otherwise it is base64."""
    if not isinstance(value, str):
        return value
    return types.decimal(base64.b64decode(value, validate=True), int(scale))
