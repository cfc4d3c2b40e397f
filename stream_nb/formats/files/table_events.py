"""A table's columns become events: at once for `replay`, and as JSON for `send`."""

import math
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from stream_nb.columns import arrow
from stream_nb.columns.batch import Batch
from stream_nb.columns.fields import Fields
from stream_nb.formats.arrow_decoder import ArrowDecoder, as_values
from stream_nb.formats.batch_builder import BatchBuilder
from stream_nb.formats.decoded import Fault, Faults
from stream_nb.formats.deserializer import Records
from stream_nb.formats.files.file_rows import FileRows


class TableDeserializer:
    def __init__(self, fields: Fields) -> None:
        self._decoder, self._builder = ArrowDecoder(fields), BatchBuilder(fields)

    def deserialize(self, rows: FileRows, records: Records) -> Batch:
        faults = Faults({at: Fault("bad_row", fault) for at, fault in rows.faults.items()})
        columns = dict(zip(rows.values.schema.names, rows.values.columns, strict=True))
        return self._builder.build(self._decoder.decode(columns, len(rows), faults), records)


def as_json(rows: FileRows, fields: Fields) -> FileRows:
    """What is missing is left out. A typed time is in ISO 8601, which any `time_format` takes."""
    names, columns = rows.values.schema.names, list(map(as_values, rows.values.columns))
    for name, column, values in zip(names, rows.values.columns, columns, strict=True):
        if fields.kinds.get(name) in ("numeric", "binary"):
            numbers, bad, _ = arrow.to_numbers(column)
            for at in np.flatnonzero(~np.isfinite(numbers) & ~bad).tolist():
                values[at] = None if math.isnan(numbers[at]) else str(values[at])
    keys = [(f"f{n}", Any, msgspec.field(default=None, name=name)) for n, name in enumerate(names)]
    event = msgspec.defstruct("Event", keys, omit_defaults=True, gc=False)
    events = list(map(msgspec.json.Encoder().encode, map(event, *columns, strict=True)))
    for at in rows.faults:
        events[at] = b""
    return replace(rows, values=events)
