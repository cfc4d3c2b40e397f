"""The slow path: a record that the strict decoder refused is coerced, or its fault is worded."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pydantic_core

from stream_nb.columns.batch import MAX_ID_LENGTH, Reason
from stream_nb.columns.fields import Fields
from stream_nb.columns.lists import LIST_KINDS, NESTED
from stream_nb.columns.values import NOUNS, to_number, to_text
from stream_nb.formats.connect_types import OPERATION
from stream_nb.formats.decoded import Fault

# An escaped backslash or a whole surrogate pair, which are kept; or a lone surrogate.
_ESCAPES = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_TYPE_NAMES = frozenset(
    {"$date", "$oid", "$numberDecimal", "$numberDouble", "$numberInt", "$numberLong"}
    | {"array", "boolean", "double", "float", "int", "long", "string"}
)


def parse(value: bytes) -> Any:
    """Unlike msgspec, this takes NaN, huge numbers, a byte-order mark and half an emoji."""
    if b"\\u" in value:
        value = _ESCAPES.sub(lambda found: found[1] or rb"\ufffd", value)
    return pydantic_core.from_json(value.removeprefix(b"\xef\xbb\xbf"))


def unwrap(value: Any) -> Any:
    """MongoDB's and Avro's JSON name a value's type: `{"$numberLong": "15"}`, `{"int": 15}`."""
    while type(value) is dict and len(value) == 1 and not _TYPE_NAMES.isdisjoint(value):
        [value] = value.values()
    return value


def list_fields(fields: Fields) -> set[str]:
    """Those that may hold a list."""
    kinds = dict.fromkeys(fields.copied, "categorical") | fields.kinds
    found = {path for path, kind in kinds.items() if kind in LIST_KINDS}
    return found - {fields.id, fields.time, fields.label}


def _list_or(read: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is not list:
        return read(value)
    items = list(map(unwrap, value))
    if not {list, dict}.isdisjoint(map(type, items)):
        raise ValueError(NESTED)
    return list(map(_scalar, items))


def _scalar(value: Any) -> Any:
    """What MessagePack can carry to the columns, where `values` gives it its meaning."""
    if isinstance(value, list | dict):
        raise ValueError(f"is {NOUNS[type(value)]}, not a single value")
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value):
            return None
        raise ValueError("is infinite")
    return str(value) if isinstance(value, int) and value.bit_length() > 63 else value


def _text(value: Any) -> str:
    return to_text(_scalar(value))


def _id(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("is true or false")
    if isinstance(value, str) and len(value) > MAX_ID_LENGTH:
        raise ValueError(f"is over {MAX_ID_LENGTH:,} characters long")
    return None if value == "" else _scalar(value)


_READ = {"numeric": to_number, "categorical": _scalar, "binary": _scalar, "text": _text}


class LenientReader:
    def __init__(self, fields: Fields, attributes: dict[str, str]) -> None:
        """`attributes` names the result's key for each field."""
        roles: dict[str | None, tuple[Callable[[Any], Any], Reason]] = {
            **dict.fromkeys((*fields.copied, OPERATION), (_scalar, "bad_feature")),
            fields.id: (_id, "bad_id"),
            fields.time: (_id, "bad_time"),
            fields.label: (_scalar, "bad_label"),
        }
        roles |= {path: (_READ[kind], "bad_feature") for path, kind in fields.kinds.items()}
        roles[fields.weight] = to_number, "bad_weight"
        for path in list_fields(fields):
            roles[path] = partial(_list_or, roles[path][0]), roles[path][1]
        self._fields = [(path, name, *roles[path]) for path, name in attributes.items()]

    def read(self, event: Any) -> tuple[dict[str, Any], Fault | None]:
        """The fields that could be read, and the first fault."""
        if isinstance(event, str) and event.lstrip().startswith("{"):
            detail = "the event is encoded twice: it is a JSON string that holds the object"
            return {}, Fault("not_an_object", detail)
        if not isinstance(event, dict):
            return {}, Fault(
                "not_an_object", "the event is a list or a single value, not an object"
            )
        found, fault = {}, None
        for path, name, read, reason in self._fields:
            given = find(event, path) if "." in path else event.get(path)
            if type(given) is dict:
                given = unwrap(given)
            try:
                found[name] = None if given is None else read(given)
            except ValueError as error:
                fault = fault or Fault(reason, f"{path} {error}")
        return found, fault


def find(event: dict[str, Any], path: str) -> Any:
    """The nested field, or else the flat key that has dots in it."""
    node: Any = event
    for key in path.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    return event.get(path) if node is None else node
