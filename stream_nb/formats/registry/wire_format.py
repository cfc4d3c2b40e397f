"""Which schema each record names, and the records sorted by what reads them.

A record names its schema in a header or, without one, in its first five bytes: a zero and the id.
A header holds the same five, or a one and a 16-byte GUID. For Protobuf, the place of the message
type follows.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple
from uuid import UUID

import numpy as np

from stream_nb.columns.events import picked
from stream_nb.columns.rows import Ints
from stream_nb.formats.decoded import Fault
from stream_nb.formats.deserializer import MAX_EVENT_BYTES
from stream_nb.formats.json_events.limits import TOO_LARGE
from stream_nb.formats.registry.readers import BodyReader, groups
from stream_nb.formats.registry.registry_client import SchemaId
from stream_nb.formats.registry.schema_cache import SchemaCache

Blobs = Sequence[bytes | None]

_PREFIX = np.dtype([("magic", "u1"), ("id", ">u4")])
_HEADER_SIZES = {0: 5, 1: 17}
_NO_TYPE = Fault("bad_body", "the record names a type that its schema does not have")
_BAD_HEADER = Fault("unknown_schema", "the header that should name the schema is damaged")


class SameSchema(NamedTuple):
    """Some of a batch's records."""

    reader: BodyReader | Literal["JSON"] | None  # None: they are not framed
    places: Ints
    bodies: Sequence[Any]


def unframe(
    data: Sequence[Any], headers: Blobs | None, schemas: SchemaCache
) -> tuple[list[SameSchema], dict[int, Fault]]:
    """Each record is in one part, or has a fault."""
    filled = data if all(data) else [each or b"" for each in data]
    sizes = np.fromiter(map(len, filled), np.int64, len(data))
    faults = dict.fromkeys(np.flatnonzero(sizes > MAX_EVENT_BYTES).tolist(), TOO_LARGE)
    unnamed = sizes <= MAX_EVENT_BYTES
    named = _by_header(data, headers, unnamed, faults) if headers and any(headers) else []
    prefixes = np.array(filled, "S5").view(_PREFIX)
    framed = np.flatnonzero(unnamed & (sizes >= 5) & (prefixes["magic"] == 0))
    unnamed[framed] = False
    for number, own in groups(prefixes["id"][framed].astype(np.int64)):
        values = data if len(own) == len(data) else picked(data, framed[own])
        named.append((number, framed[own], [value[5:] for value in values]))
    named.sort(key=lambda group: -len(group[1]))
    found = schemas.find([schema_id for schema_id, _, _ in named])
    plain = np.flatnonzero(unnamed)
    parts = [SameSchema(None, plain, picked(data, plain))] if len(plain) else []
    for schema_id, places, bodies in named:
        parts += _split(found[schema_id], places, bodies, faults)
    return parts, faults


def _split(
    schema: Any, places: Ints, bodies: Sequence[bytes], faults: dict[int, Fault]
) -> Iterator[SameSchema]:
    if isinstance(schema, Fault):
        faults |= dict.fromkeys(places.tolist(), schema)
    elif schema == "JSON":
        yield SameSchema("JSON", places, bodies)
    else:
        for reader, own, rest in schema.split(bodies):
            if reader:
                yield SameSchema(reader, places[own], rest)
            else:
                faults |= dict.fromkeys(places[own].tolist(), _NO_TYPE)


def _by_header(
    data: Sequence[Any], headers: Blobs, unnamed: Any, faults: dict[int, Fault]
) -> list[tuple[SchemaId, Ints, list[bytes]]]:
    """Those that it finds are no longer `unnamed`."""
    places = defaultdict(list)
    for at, header in enumerate(headers):
        if header and data[at] is not None and at not in faults:
            places[header].append(at)
    named: list[tuple[SchemaId, Ints, list[bytes]]] = []
    for header, own in places.items():
        unnamed[own], size = False, _HEADER_SIZES.get(header[0], len(header) + 1)
        if len(header) < size:
            faults |= dict.fromkeys(own, _BAD_HEADER)
            continue
        schema_id = UUID(bytes=header[1:size]) if header[0] else int.from_bytes(header[1:size])
        rest = header[size:]
        named.append((schema_id, np.array(own), [rest + data[at] for at in own]))
    return named
