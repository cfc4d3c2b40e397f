"""Predictions in Avro. The schema is the same for every config, so that none can break readers.

They are written here, field by field: fastavro tries each branch of each union, and would take
twice as long as all the rest of the service.
"""

import json
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from stream_nb.columns.events import EventId
from stream_nb.columns.values import spell
from stream_nb.columns.varints import varint
from stream_nb.formats.predictions import Encoder, Prediction
from stream_nb.formats.registry.registry_client import RegistryClient

_SCALARS = ["null", "boolean", "long", "double", "string"]


def _record(name: str, required: dict[str, Any], optional: dict[str, Any]) -> dict[str, Any]:
    fields = [{"name": key, "type": kind} for key, kind in required.items()]
    fields += [{"name": k, "type": ["null", kind], "default": None} for k, kind in optional.items()]
    return {"type": "record", "name": name, "namespace": "stream_nb", "fields": fields}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


_VALUE = [*_SCALARS, _array([*_SCALARS, _array(_SCALARS)])]  # a pair may hold a list
_REASON = _record(
    "Reason",
    {"feature": "string", "value": _VALUE, "log_odds": "double"},
    {"words": _array("string"), "rule": "string"},
)
SCHEMA = _record(
    "Prediction",
    {
        "id": "string",
        "status": "string",
        "prediction": ["null", "string"],
        "probabilities": {"type": "map", "values": "double"},
        "model": "string",
        "model_version": "long",
    },
    {
        "time": {"type": "long", "logicalType": "timestamp-millis"},
        "label": "string",
        "reasons": _array(_REASON),
        "base_log_odds": "double",
        "fields": {"type": "map", "values": [*_SCALARS, _array(_SCALARS)]},
        "holdout": "boolean",
    },
)


def avro_encoder(client: RegistryClient, topics: Sequence[str]) -> Encoder:
    """Registers the schema for each topic. Any of its ids finds it."""
    ids = [client.register(f"{topic}-value", json.dumps(SCHEMA)) for topic in topics]
    prefix = b"\0" + ids[0].to_bytes(4)

    def encode(predictions: Iterable[Prediction]) -> list[bytes]:
        # By way of JSON, which makes plain lists and maps, and a null of NaN.
        rows = msgspec.json.decode(msgspec.json.encode(list(predictions)))
        return [_prediction(prefix, **row) for row in rows]

    return encode


# A union's value follows the index of its branch, and a block of no items ends an array or a map.
_NULL, _BOOLEAN, _LONG, _DOUBLE, _STRING, _ARRAY = (bytes([2 * branch]) for branch in range(6))
_PRESENT, _END = b"\2", b"\0"
_double = struct.Struct("<d").pack


def _prediction(
    prefix: bytes,
    id: EventId,
    status: str,
    prediction: str | None,
    probabilities: dict[str, float],
    model: str,
    model_version: int,
    time: int | None = None,
    label: str | None = None,
    reasons: list[dict[str, Any]] | None = None,
    base_log_odds: float | None = None,
    fields: dict[str, Any] | None = None,
    holdout: bool = False,
) -> bytes:
    parts = (
        prefix,
        _string(id if type(id) is str else spell(id)),
        _name(status),
        _NULL if prediction is None else _PRESENT + _name(prediction),
        _items([_name(name) + _double(share) for name, share in probabilities.items()]),
        _name(model),
        varint(model_version),
        _NULL if time is None else _PRESENT + varint(time),
        _NULL if label is None else _PRESENT + _name(label),
        _NULL if reasons is None else _PRESENT + _items([_reason(**each) for each in reasons]),
        _NULL if base_log_odds is None else _PRESENT + _double(base_log_odds),
        _NULL if fields is None else _PRESENT + _map(fields),
        _PRESENT + b"\1" if holdout else _NULL,
    )
    return b"".join(parts)


def _reason(
    feature: str,
    value: Any,
    log_odds: float,
    words: list[str] | None = None,
    rule: str | None = None,
) -> bytes:
    parts = (
        _name(feature),
        _value(value),
        _double(log_odds),
        _NULL if words is None else _PRESENT + _items(list(map(_string, words))),
        _NULL if rule is None else _PRESENT + _string(rule),
    )
    return b"".join(parts)


def _value(value: Any) -> bytes:
    match value:
        case None:
            return _NULL
        case str():
            return _STRING + _string(value)
        case bool():
            return _BOOLEAN + bytes([value])
        case int() if -(2**63) <= value < 2**63:
            return _LONG + varint(value)
        case list():
            return _ARRAY + _items(list(map(_value, value)))
    return _DOUBLE + _double(value)


def _map(values: dict[str, Any]) -> bytes:
    return _items([_name(key) + _value(value) for key, value in values.items()])


def _items(items: list[bytes]) -> bytes:
    return varint(len(items)) + b"".join(items) + _END if items else _END


def _string(text: str) -> bytes:
    data = text.encode()
    return varint(len(data)) + data


_name = lru_cache(maxsize=4096)(_string)
