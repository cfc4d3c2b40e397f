"""Framed records in, columns out. A record that is not framed is read as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stream_nb.columns import arrow
from stream_nb.columns.batch import COMPLETE_UNTIL, Batch
from stream_nb.columns.fields import Fields
from stream_nb.columns.times import to_milliseconds
from stream_nb.formats.arrow_decoder import ArrowDecoder
from stream_nb.formats.batch_builder import BatchBuilder
from stream_nb.formats.connect_types import CHANGED_AT, DELETE, OPERATION
from stream_nb.formats.decoded import Decoded, Fault, Faults
from stream_nb.formats.deserializer import Records, in_order
from stream_nb.formats.json_events.envelopes import changed_row, is_change
from stream_nb.formats.json_events.json_deserializer import JsonDeserializer
from stream_nb.formats.keys import as_keys, json_keys, key_field
from stream_nb.formats.registry.readers import BodyReader, NeedsRows
from stream_nb.formats.registry.schema_cache import SchemaCache
from stream_nb.formats.registry.wire_format import SameSchema, unframe
from stream_nb.formats.row_decoder import RowDecoder

_OF_A_CHANGE = {OPERATION: "op", CHANGED_AT: "source.ts_ms"}


class RegistryDeserializer:
    """Its methods raise `RegistryAway` if a record needs a schema that cannot be asked for."""

    def __init__(self, fields: Fields, schemas: SchemaCache) -> None:
        self._fields, self._schemas, self._builder = fields, schemas, BatchBuilder(fields)
        self._json = JsonDeserializer(fields)
        self._rows, self._columns = RowDecoder(fields), ArrowDecoder(fields)
        self._has_changes = fields.envelope == "debezium"
        named = [*fields.kinds, *fields.copied, fields.id, fields.time, fields.label]
        named.append(OPERATION if self._has_changes else None)
        self._paths = list(dict.fromkeys(filter(None, named)))

    def may_have_labels(self, values: Sequence[bytes | None]) -> list[bool]:
        return [value is not None for value in values]

    def keys(self, records: Records) -> Sequence[bytes | None] | None:
        """A key that cannot be decoded is taken as it is: other keys may begin with a zero too."""
        given = records.keys
        if not (given and any(given)):
            return given
        parts, _ = unframe(given, records.key_schemas, self._schemas)
        if all(part.reader is None for part in parts):
            return self._json.keys(records)
        keys = list(given)
        for part in parts:
            for at, key in zip(part.places.tolist(), self._keys(part), strict=True):
                keys[at] = key or keys[at]
        return keys

    def deserialize(self, records: Records) -> Batch:
        parts, faults = unframe(records.values, records.value_schemas, self._schemas)
        if not (parts or faults):
            return self._json.deserialize(records)
        decoded = [(part.places, self._decode(part)) for part in parts]
        if faults:
            places = sorted(faults)
            own = Faults(enumerate(map(faults.__getitem__, places)))
            decoded.append((np.array(places), self._columns.decode({}, len(places), own)))
        built = [(at, self._builder.build(each, records.take(at))) for at, each in decoded]
        return in_order(built)

    def _decode(self, part: SameSchema) -> Decoded:
        if part.reader is None or part.reader == "JSON":
            return self._json.decode(part.bodies)
        if COMPLETE_UNTIL not in part.reader.names:
            try:
                return self._from_columns(part.reader, part.bodies)
            except NeedsRows:
                pass
        rows = part.reader.rows(part.bodies, faults := Faults())
        for at, row in enumerate(rows if self._has_changes else ()):
            try:
                rows[at] = changed_row(row)
            except ValueError:
                rows[at], faults[at] = {}, Fault("invalid_json", "the changed row is not JSON")
        return self._rows.decode(rows, faults)

    def _from_columns(self, reader: BodyReader, bodies: Sequence[bytes]) -> Decoded:
        sources = {path: path for path in self._paths}
        if self._has_changes and is_change(dict.fromkeys(reader.names)):
            if not reader.is_record("after"):  # MongoDB's is a JSON text
                raise NeedsRows
            sources = {path: _OF_A_CHANGE.get(path, f"after.{path}") for path in sources}
        found = reader.columns(bodies, set(sources.values()), faults := Faults())
        columns = {path: found[source] for path, source in sources.items() if source in found}
        timed = [path for path, column in columns.items() if pa.types.is_timestamp(column.type)]
        columns |= {path: columns[path].cast("int64") for path in timed}
        decoded = self._columns.decode(columns, len(bodies), faults)
        if self._fields.time in (*timed, CHANGED_AT) and self._fields.time in columns:
            times: Any = arrow.to_numbers(columns[self._fields.time])[0]
            decoded.times = to_milliseconds(times, "ms")
        if self._has_changes:
            operations = decoded.column(OPERATION)
            decoded.tombstones = [at for at, op in enumerate(operations) if op == DELETE]
        return decoded

    def _keys(self, part: SameSchema) -> Sequence[bytes | None]:
        if part.reader == "JSON" or (part.reader is None and self._fields.envelope):
            return json_keys(part.bodies, self._fields.id)
        name = part.reader and key_field(part.reader.names, self._fields.id)
        if not (part.reader and name):
            return [None] * len(part.bodies)
        ids: list[Any]
        try:
            column = part.reader.columns(part.bodies, [name], Faults()).get(name)
            if column is not None and pa.types.is_timestamp(column.type):
                column = column.cast("int64")
            ids = [None] * len(part.bodies) if column is None else column.to_pylist()
        except NeedsRows:
            ids = [row.get(name) for row in part.reader.rows(part.bodies, Faults())]
        return as_keys(ids)
