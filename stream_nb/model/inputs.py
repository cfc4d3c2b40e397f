"""From Python's dicts and data frames to the model's rows."""

import math
from collections.abc import Hashable, Iterable, Mapping
from itertools import filterfalse, islice
from numbers import Real
from typing import Any

import numpy as np

from stream_nb.model.names import FLAGS, fold
from stream_nb.model.rows import MAX_MAGNITUDE, MISSING, Kind, Rows, Schema, recode


def is_missing(value: Any) -> bool:
    """None, blank text, and the values that do not equal themselves: NaN, NaT and pandas' NA."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def first_present(values: Iterable[Any]) -> list[Any]:
    """The first value that is not missing, or nothing."""
    return list(islice(filterfalse(is_missing, values), 1))


def kind_of(value: Any) -> Kind:
    if isinstance(value, bool | np.bool_):
        return "binary"
    return "numeric" if isinstance(value, Real) else "categorical"


def number(name: str, value: Any) -> float:
    try:
        found = math.nan if is_missing(value) else float(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"feature {name} is numeric, but got {value!r}") from None
    if abs(found) > MAX_MAGNITUDE:
        raise ValueError(f"feature {name} got {found}, whose magnitude is over {MAX_MAGNITUDE}")
    return found


def category(name: str, kind: Kind, value: Any) -> str:
    folded = fold(value)
    if kind == "binary" and folded not in FLAGS:
        raise ValueError(f"feature {name} is binary, but got {value!r}")
    return FLAGS[folded] if kind == "binary" else folded


def row_of(x: Mapping[Hashable, Any], schema: Schema) -> Rows:
    named = {str(key): value for key, value in x.items() if not is_missing(value)}
    given = [name for name in schema.discrete if name in named]
    places = {name: place for place, name in enumerate(given)}
    return Rows(
        np.array([[number(name, named.get(name)) for name in schema.numeric]], float),
        np.array([[places.get(name, MISSING) for name in schema.discrete]], np.int32),
        [category(name, schema.kinds[name], named[name]) for name in given],
        np.array([[str(named.get(name, "")) for name in schema.text]], object),
    )


def rows_of(frame: Any, schema: Schema) -> Rows:
    """From a pandas data frame."""
    columns = {str(key): key for key in frame.columns}
    rows = Rows.blank(schema, len(frame))
    whole = tuple(columns) == schema.numeric and (values := frame.to_numpy()).dtype.kind in "fiu"
    if whole and not (np.abs(values) > np.float64(MAX_MAGNITUDE)).any():
        rows.numbers[:] = values
        return rows
    for place, name in enumerate(schema.numeric):
        if name in columns:
            values = frame[columns[name]].to_numpy()
            plain = (
                values.dtype.kind in "fiu"
                and not (np.abs(values) > np.float64(MAX_MAGNITUDE)).any()
            )
            rows.numbers[:, place] = values if plain else [number(name, x) for x in values]
    for place, name in enumerate(schema.discrete):
        if name in columns:
            codes, distinct = frame[columns[name]].factorize()
            table = []
            for value in distinct:
                table.append(MISSING if is_missing(value) else len(rows.values))
                if table[-1] != MISSING:
                    rows.values.append(category(name, schema.kinds[name], value))
            rows.codes[:, place] = recode(codes, table)
    for place, name in enumerate(schema.text):
        if name in columns:
            rows.texts[:, place] = ["" if is_missing(x) else str(x) for x in frame[columns[name]]]
    return rows
