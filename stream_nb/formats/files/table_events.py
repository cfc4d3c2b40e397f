"""A table's columns become events: at once for `replay`, and as JSON for `send`."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from pyarrow import types

from stream_nb.columns import arrow
from stream_nb.columns.batch import MAX_ID_LENGTH, Batch, Reason
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import MISSING, Schema
from stream_nb.formats.batch_builder import BatchBuilder
from stream_nb.formats.decoded import Decoded, Fault, Faults
from stream_nb.formats.deserializer import Records
from stream_nb.formats.files.file_rows import FileRows
from stream_nb.formats.objects.lenient import list_fields


class TableDeserializer:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._builder = fields, BatchBuilder(fields)
        self._schema = schema = Schema(fields.kinds)
        self._coded = (*schema.discrete, *filter(None, [fields.label]))
        self._may_be_lists = list_fields(fields)

    def deserialize(self, rows: FileRows, records: Records) -> Batch:
        """A field that has no column is missing."""
        fields, size = self._fields, len(rows)
        faults = Faults({at: Fault("bad_row", fault) for at, fault in rows.faults.items()})
        columns = self._usable(rows.values, faults)
        numbers = np.full((size, len(self._schema.numeric)), np.nan)
        for place, name in enumerate(self._schema.numeric):
            if name in columns:
                numbers[:, place], bad, problem = arrow.to_numbers(columns[name])
                if problem:
                    faults.add(bad, self._reason(name), f"{name} {problem}")
        codes, scalars = np.full((size, len(self._coded)), MISSING, np.int32), list[Any]()
        for place, name in enumerate(self._coded):
            if name in columns:
                codes[:, place] = arrow.to_codes(columns[name], scalars)

        def column(name: str) -> list[Any]:
            if name not in columns:
                return [None] * size
            return _ids(name, columns[name], faults) if name == fields.id else _list(columns[name])

        times = arrow.to_times(columns[fields.time]) if fields.time in columns else None
        decoded = Decoded(numbers, codes, scalars, column, faults, times=times)
        return self._builder.build(decoded, records)

    def _usable(self, table: Any, faults: Faults) -> dict[str | None, Any]:
        """Without the columns of lists whose field takes one value. Their rows are at fault."""
        columns = {}
        for name, column in zip(table.schema.names, table.columns, strict=True):
            if types.is_nested(column.type) and name not in self._may_be_lists:
                detail = f"{name} is a list, not a single value"
                faults.add(arrow.to_mask(column.is_valid()), self._reason(name), detail)
            else:
                columns[name] = column
        return columns

    def _reason(self, name: str) -> Reason:
        fields = self._fields
        reasons: dict[str | None, Reason] = {
            fields.id: "bad_id",
            fields.time: "bad_time",
            fields.label: "bad_label",
            fields.weight: "bad_weight",
        }
        return reasons.get(name, "bad_feature")


def as_json(rows: FileRows, fields: Fields) -> FileRows:
    """What is missing is left out. A typed time is in ISO 8601, which any `time_format` takes."""
    names, columns = rows.values.schema.names, list(map(_list, rows.values.columns))
    for name, column, values in zip(names, rows.values.columns, columns, strict=True):
        if fields.kinds.get(name) in ("numeric", "binary"):
            numbers, bad, _ = arrow.to_numbers(column)
            for at in np.flatnonzero(~np.isfinite(numbers) & ~bad).tolist():
                values[at] = None if math.isnan(numbers[at]) else str(values[at])
    keys = [(f"f{n}", Any, msgspec.field(default=None, name=name)) for n, name in enumerate(names)]
    event = msgspec.defstruct("Event", keys, omit_defaults=True, gc=False)
    events = list(map(msgspec.json.Encoder().encode, map(event, *columns)))
    for at in rows.faults:
        events[at] = b""
    return replace(rows, values=events)


def _list(column: Any) -> list[Any]:
    values = arrow.to_list(column)
    if types.is_uint64(column.type):  # as in JSON, what 63 bits do not hold is text
        return [str(value) if value and value >> 63 else value for value in values]
    return values


def _ids(name: str, column: Any, faults: Faults) -> list[Any]:
    ids = _list(column)
    if types.is_boolean(column.type):
        faults.add(np.ones(len(ids), np.bool_), "bad_id", f"{name} is true or false")
    elif not types.is_integer(column.type) and not _are_short_texts(column):
        long = np.array([isinstance(id, str) and len(id) > MAX_ID_LENGTH for id in ids])
        faults.add(long, "bad_id", f"{name} is over {MAX_ID_LENGTH:,} characters long")
        return [None if id == "" or is_long else id for id, is_long in zip(ids, long, strict=True)]
    return ids


def _are_short_texts(column: Any) -> bool:
    if not arrow.is_text(column.type):
        return False
    sizes = arrow.sizes(column, 1)
    return bool(sizes.min() > 0 and sizes.max() <= MAX_ID_LENGTH)
