"""From Python's dicts and data frames to the model's rows."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import filterfalse, islice
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.rows import MISSING, Kind, Rows, Schema
from stream_nb.columns.values import COERCE, coerce_codes, is_missing, to_text, too_large


def first_present(values: Iterable[Any]) -> list[Any]:
    """The first value that is not missing, or nothing."""
    return list(islice(filterfalse(is_missing, values), 1))


def kind_of(value: Any) -> Kind:
    if isinstance(value, bool | np.bool_):
        return "binary"
    return "numeric" if isinstance(value, Real) else "categorical"


def row_of(x: Mapping[Hashable, Any], schema: Schema) -> Rows:
    named = {str(key): value for key, value in x.items()}
    numbers, values, texts = (
        [_coerce(name, schema.kinds[name], named.get(name)) for name in names]
        for names in (schema.numeric, schema.discrete, schema.text)
    )
    codes = np.array([[code if value else MISSING for code, value in enumerate(values)]], np.int32)
    return Rows(np.array([numbers], float), codes, values, np.array([texts], object))


def rows_of(frame: Any, schema: Schema) -> Rows:
    """From a pandas data frame."""
    columns = {str(key): key for key in frame.columns}
    rows = Rows.blank(schema, len(frame))
    if tuple(columns) == schema.numeric and _are_numbers(values := frame.to_numpy()):
        rows.numbers[:] = values
        return rows
    for place, name in enumerate(schema.numeric):
        if name in columns:
            if not _are_numbers(values := frame[columns[name]].to_numpy()):
                values = [_coerce(name, "numeric", value) for value in values]
            rows.numbers[:, place] = values
    for place, name in enumerate(schema.discrete):
        if name in columns:
            codes, distinct = frame[columns[name]].factorize()
            coerce = COERCE[schema.kinds[name]]
            rows.codes[:, place], problem = coerce_codes(codes, list(distinct), coerce, rows.values)
            if problem:
                raise ValueError(f"feature {name} is {schema.kinds[name]}, but a value {problem}")
    for place, name in enumerate(schema.text):
        if name in columns:
            rows.texts[:, place] = list(map(to_text, frame[columns[name]]))
    return rows


def _are_numbers(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "fiu" and not too_large(values.astype(float, copy=False)).any()


def _coerce(name: str, kind: Kind, value: Any) -> Any:
    if kind == "numeric" and isinstance(value, bool):  # in Python, unlike JSON, True is a number
        return float(value)
    try:
        return COERCE[kind](value)
    except ValueError as error:
        raise ValueError(f"feature {name} is {kind}, but got {value!r}, which {error}") from None
