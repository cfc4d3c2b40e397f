"""Predictions in Avro. The schema is the same for every config, so that none can break readers."""

import json
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import pairwise
from typing import Any

import fastavro
import msgspec

from stream_nb.columns.values import spell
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
    schema = fastavro.parse_schema(SCHEMA)

    def encode(predictions: Iterable[Prediction]) -> list[bytes]:
        out, ends = BytesIO(), [0]
        # By way of JSON, which makes plain lists and maps, and a null of NaN.
        for row in msgspec.json.decode(msgspec.json.encode(list(predictions))):
            if type(row["id"]) is not str:
                row["id"] = spell(row["id"])
            out.write(prefix)
            fastavro.schemaless_writer(out, schema, row)
            ends.append(out.tell())
        data = out.getvalue()
        return [data[start:end] for start, end in pairwise(ends)]

    return encode
