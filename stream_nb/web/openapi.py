"""The OpenAPI description of `POST /score`, with this config's features."""

from typing import Any

import msgspec

from stream_nb import __version__
from stream_nb.config import Config
from stream_nb.formats.predictions import Prediction
from stream_nb.web.replies import JSON
from stream_nb.web.scoring import MAX_BODY_BYTES, MAX_EVENTS

_SCALAR = ["string", "number", "boolean", "null"]
_TYPES = {
    "numeric": ["number", "string", "null"],
    "binary": _SCALAR,
    "categorical": [*_SCALAR, "array"],
    "text": [*_SCALAR, "array"],
}
_ERRORS = {
    "400": "The body is not JSON",
    "401": "The token is missing or wrong",
    "403": "The caller is a page of another site, or the service needs http.token",
    "413": f"The body is over {MAX_BODY_BYTES:,} bytes, or has over {MAX_EVENTS:,} events",
    "415": f"The content type is not {JSON}",
    "422": "An event has no feature, or a value that its field does not take",
    "503": "The model is not loaded yet",
}
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {"type": "string"},
        "rejections": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {
                    "index": {"type": "integer"},
                    "reason": {"type": "string"},
                    "detail": {"type": "string"},
                },
            },
        },
    },
}


def description(config: Config) -> bytes:
    _, schemas = msgspec.json.schema_components([Prediction], ref_template=_named("{name}")["$ref"])
    shares = {"type": "object", "additionalProperties": {"type": "number"}}
    schemas["Prediction"]["properties"]["probabilities"] = shares
    responses = {"200": {"description": "In the order of the events"} | _one_or_more("Prediction")}
    for status, text in _ERRORS.items():
        responses[status] = {"description": text, "content": {JSON: {"schema": _named("Error")}}}
    operation = {
        "operationId": "score",
        "summary": "Score one event or a list, with the committed model. Nothing is learned",
        "requestBody": {"required": True} | _one_or_more("Event"),
        "responses": responses,
        "security": [{"token": []}] if config.http.token else [],
    }
    return msgspec.json.encode(
        {
            "openapi": "3.1.0",
            "info": {"title": f"stream-nb: {config.name}", "version": __version__},
            "paths": {"/score": {"post": operation}},
            "components": {
                "schemas": {"Event": _event(config), "Error": _ERROR, **schemas},
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        }
    )


def _event(config: Config) -> dict[str, Any]:
    echoed = [config.events.id, config.events.time, *config.output.include]
    properties = {name: {"type": _SCALAR} for name in echoed if name} | {
        name: {"type": _TYPES[kind], "description": kind}
        for name, kind in config.feature_schema.kinds.items()
    }
    return {"type": "object", "description": "At least one feature", "properties": properties}


def _one_or_more(name: str) -> dict[str, Any]:
    many = {"type": "array", "items": _named(name), "maxItems": MAX_EVENTS}
    return {"content": {JSON: {"schema": {"oneOf": [_named(name), many]}}}}


def _named(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}
