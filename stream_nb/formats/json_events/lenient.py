"""The slow path: a record that the strict decoder refused is coerced, or its fault is worded."""

import math
from collections.abc import Callable
from typing import Any

import pydantic_core

from stream_nb.columns.batch import MAX_ID_LENGTH, Reason
from stream_nb.columns.fields import Fields
from stream_nb.columns.values import NOUNS, to_number, to_text
from stream_nb.formats.json_events.limits import Fault


def parse(value: bytes) -> Any:
    """Unlike msgspec, this takes NaN, huge numbers and a byte-order mark."""
    return pydantic_core.from_json(value.removeprefix(b"\xef\xbb\xbf"))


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
            **dict.fromkeys(fields.copied, (_scalar, "bad_feature")),
            fields.id: (_id, "bad_id"),
            fields.time: (_id, "bad_time"),
            fields.label: (_scalar, "bad_label"),
        }
        roles |= {path: (_READ[kind], "bad_feature") for path, kind in fields.kinds.items()}
        roles[fields.weight] = to_number, "bad_weight"
        self._fields = [(path, name, *roles[path]) for path, name in attributes.items()]

    def read(self, value: bytes) -> tuple[dict[str, Any], Fault | None]:
        """The fields that could be read, and the first fault."""
        try:
            event = parse(value)
        except ValueError as error:
            return {}, Fault("invalid_json", f"the event is not JSON: {error}")
        if not isinstance(event, dict):
            return {}, Fault("not_an_object", "the event is JSON, but not an object")
        found, fault = {}, None
        for path, name, read, reason in self._fields:
            given = _find(event, path) if "." in path else event.get(path)
            try:
                found[name] = None if given is None else read(given)
            except ValueError as error:
                fault = fault or Fault(reason, f"{path} {error}")
        return found, fault


def _find(event: dict[str, Any], path: str) -> Any:
    """The nested field, or else the flat key that has dots in it."""
    node: Any = event
    for key in path.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    return event.get(path) if node is None else node
