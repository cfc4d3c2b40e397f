"""What the value of a Protobuf field means."""

from collections.abc import Callable
from datetime import date
from functools import cache
from operator import attrgetter
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict

from stream_nb.formats import connect_types as logical
from stream_nb.formats.registry.readers import spelled

Read = Callable[[Any], Any]

_EPOCH = date(1970, 1, 1)
_WRAPPED = ("Bool", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64")


def _timestamp(time: Any) -> int:
    milliseconds = time.seconds * 1000 + logical.in_milliseconds(time.nanos, logical.NANOSECONDS)
    return logical.Milliseconds(milliseconds)


def _date(day: Any) -> int | None:
    """Without a year, a month or a day it is no point in time."""
    if not (day.year and day.month and day.day):
        return None
    days = (date(day.year, day.month, day.day) - _EPOCH).days
    return logical.Milliseconds(logical.in_milliseconds(days, logical.DAYS))


WELL_KNOWN: dict[str, Read] = {
    **{f"google.protobuf.{kind}Value": attrgetter("value") for kind in _WRAPPED},
    **{f"google.protobuf.{kind}": MessageToDict for kind in ("Struct", "Value", "ListValue")},
    "google.protobuf.BytesValue": lambda wrapper: spelled(wrapper.value),
    "google.protobuf.Timestamp": _timestamp,
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.type.Date": _date,
    "google.type.Decimal": attrgetter("value"),
    "google.type.Money": lambda money: float(f"{money.units * 10**9 + money.nanos}e-9"),
    "confluent.type.Decimal": lambda number: logical.decimal(number.value, number.scale),
}


def as_row(message: Any) -> dict[str, Any]:
    return {field.name: reader_of(field)(message) for field in message.DESCRIPTOR.fields}


@cache
def reader_of(field: Any) -> Read:
    """From the message to the field's value. One that can be unset gives None when it is."""
    get = attrgetter(name := field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _converter(field.message_type.fields_by_name["value"]) or _same
        return lambda message: {str(key): each(value) for key, value in get(message).items()}
    convert = _converter(field)
    if field.is_repeated:
        return lambda message: list(map(convert, get(message)) if convert else get(message))
    read: Read = (lambda message: convert(get(message))) if convert else get
    if field.has_presence:
        return lambda message: read(message) if message.HasField(name) else None
    return read


def _converter(field: Any) -> Read | None:
    if field.message_type:
        return WELL_KNOWN.get(field.message_type.full_name, as_row)
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        if names.get(0, "").endswith("UNSPECIFIED"):  # Protobuf's name for no value
            names[0] = None
        return lambda number: names.get(number, str(number))
    if field.type == FieldDescriptor.TYPE_STRING and not checks_text(field):
        return lambda text: text.decode() if isinstance(text, bytes) else text
    return spelled if field.type == FieldDescriptor.TYPE_BYTES else None


def checks_text(field: Any) -> bool:
    """Only proto3 refuses a string that is not UTF-8; otherwise the library gives its bytes."""
    return bool(field.file.serialized_pb.endswith(b"proto3"))


def _same(value: Any) -> Any:
    return value
