"""Whole records as JSON, for the commands that show or sample a topic."""

from collections.abc import Callable
from typing import Any

import msgspec

from stream_nb.formats.decoded import Fault, Faults
from stream_nb.formats.registry.schema_cache import SchemaCache
from stream_nb.formats.registry.wire_format import Blobs, unframe


def as_json(
    values: Blobs, headers: Blobs, schemas: SchemaCache, write_time: Callable[[int], Any]
) -> tuple[list[bytes | None], dict[int, Fault]]:
    """None stands for a tombstone, or a record that has a fault."""
    parts, faults = unframe(values, headers, schemas)
    encoder = msgspec.json.Encoder(enc_hook=write_time)
    found: list[bytes | None] = [None] * len(values)
    for reader, places, bodies in parts:
        own = Faults()
        if reader is not None and reader != "JSON":
            bodies = list(map(encoder.encode, reader.rows(bodies, own)))
        for n, (at, body) in enumerate(zip(places.tolist(), bodies, strict=True)):
            if n in own:
                faults[at] = own[n]
            else:
                found[at] = body
    return found, faults
