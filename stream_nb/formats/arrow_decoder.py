"""Arrow columns, from a file or from a batch of records, become the fields that a config names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pyarrow import types

from stream_nb.columns import arrow
from stream_nb.columns.arrow import Array
from stream_nb.columns.batch import MAX_ID_LENGTH, Reason
from stream_nb.columns.fields import Fields
from stream_nb.columns.rows import MISSING, Schema
from stream_nb.formats.decoded import Decoded, Faults
from stream_nb.formats.objects.lenient import list_fields


class ArrowDecoder:
    def __init__(self, fields: Fields) -> None:
        self._fields, self._schema = fields, Schema(fields.kinds)
        self._coded = (*self._schema.discrete, *filter(None, [fields.label]))
        self._may_be_lists = list_fields(fields)

    def decode(self, given: Mapping[str, Array], size: int, faults: Faults) -> Decoded:
        """A field that has no column is missing."""
        fields, columns = self._fields, self._usable(given, faults)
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
            own = columns[name]
            is_only_the_id = name == fields.id and name not in fields.kinds
            return _ids(name, own, faults) if is_only_the_id else as_values(own)

        times = arrow.to_times(columns[fields.time]) if fields.time in columns else None
        return Decoded(numbers, codes, scalars, column, faults, times=times)

    def _usable(self, given: Mapping[str, Array], faults: Faults) -> dict[str | None, Array]:
        """Without the columns of lists whose field takes one value. Their rows are at fault."""
        columns: dict[str | None, Array] = {}
        for name, column in given.items():
            is_list = arrow.is_list(column.type)
            if types.is_nested(column.type) and not (is_list and name in self._may_be_lists):
                detail = f"{name} is {'a list' if is_list else 'an object'}, not a single value"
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


def as_values(column: Array) -> list[Any]:
    values = arrow.to_list(column)
    if types.is_uint64(column.type):  # as in JSON, what 63 bits do not hold is text
        return [str(value) if value and value >> 63 else value for value in values]
    return values


def _ids(name: str, column: Array, faults: Faults) -> list[Any]:
    ids = as_values(column)
    if types.is_boolean(column.type):
        faults.add(np.ones(len(ids), np.bool_), "bad_id", f"{name} is true or false")
    elif not types.is_integer(column.type) and not _are_short_texts(column):
        long = np.array([isinstance(id, str) and len(id) > MAX_ID_LENGTH for id in ids])
        faults.add(long, "bad_id", f"{name} is over {MAX_ID_LENGTH:,} characters long")
        return [None if id == "" or is_long else id for id, is_long in zip(ids, long, strict=True)]
    return ids


def _are_short_texts(column: Array) -> bool:
    if not arrow.is_text(column.type):
        return False
    sizes = arrow.sizes(column, 1)
    return bool(sizes.min() > 0 and sizes.max() <= MAX_ID_LENGTH)
