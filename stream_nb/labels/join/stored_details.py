"""A waiting prediction's details, as a last text in its row. No feature can have its name.

So a replica that has no use for them drops them, as it does a feature that it lacks.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import Rows, Schema
from stream_nb.labels.join.waiting_format import malformed
from stream_nb.model.scores import FIELDS, Details

_MAX_BYTES = 64_000  # past it the fields are left out, so that the row fits a record
_ENCODER = msgspec.json.Encoder()


class _Stored(msgspec.Struct, array_like=True, gc=False):
    id: str | int | float | None = None
    time: int = NO_TIME
    version: int = 0
    fields: dict[str, Any] = {}


_DECODER = msgspec.json.Decoder(list[_Stored])


class StoredDetails:
    def __init__(self, features: Schema, reported: Sequence[str]) -> None:
        self.schema, self._names = Schema({**features.kinds, "": "text"}), reported

    def attach(self, rows: Rows, details: Details) -> Rows:
        texts = []
        for row in details.tolist():
            fields = dict(zip(self._names, row[FIELDS:], strict=True))
            text = _ENCODER.encode([*row[:FIELDS], fields])
            texts.append(
                (text if len(text) < _MAX_BYTES else _ENCODER.encode(row[:FIELDS])).decode()
            )
        return replace(rows, texts=np.column_stack([rows.texts, np.array(texts, object)]))

    def detach(self, rows: Rows) -> tuple[Rows, Details]:
        try:
            found = _DECODER.decode(f"[{','.join(t or '[]' for t in rows.texts[:, -1].tolist())}]")
        except msgspec.DecodeError:
            raise malformed() from None
        if len(found) != len(rows):
            raise malformed()
        cells = (
            cell
            for each in found
            for cell in (each.id, each.time, each.version, *map(each.fields.get, self._names))
        )
        details = np.fromiter(cells, object).reshape(len(rows), -1)
        return replace(rows, texts=np.ascontiguousarray(rows.texts[:, :-1])), details
