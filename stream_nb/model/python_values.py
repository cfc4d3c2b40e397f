"""From Python's dicts and data frames to the model's rows.

A value that a feature does not take is an error, or missing if the feature is among `lenient`.
"""

import re
from collections import Counter
from collections.abc import Collection, Container, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.lists import coercion
from stream_nb.columns.rows import MISSING, Kind, Rows, Schema
from stream_nb.columns.values import COERCE, coerce_codes, too_large

NAMES_SHOWN = 10
LISTS = (list, tuple, set, frozenset, np.ndarray)


def row_of(x: Mapping[Hashable, Any], schema: Schema, lenient: Container[str] = ()) -> Rows:
    named = {str(key): value for key, value in x.items()}
    numbers, values, texts = (
        [_coerce(name, schema.kinds[name], lenient, named.get(name)) for name in names]
        for names in (schema.numeric, schema.discrete, schema.text)
    )
    codes = np.array([[code if value else MISSING for code, value in enumerate(values)]], np.int32)
    return Rows(np.array([numbers], float), codes, values, np.array([texts], object))


def rows_of(frame: Any, schema: Schema, lenient: Container[str] = ()) -> Rows:
    """From a pandas data frame."""
    columns, rows = columns_of(frame, schema.kinds), Rows.blank(schema, len(frame))
    is_exact = tuple(columns) == schema.numeric and len(columns) == len(frame.columns)
    if is_exact and _are_numbers(values := frame.to_numpy()):
        rows.numbers[:] = values
        return rows
    for place, name in enumerate(schema.numeric):
        if name in columns:
            if not _are_numbers(values := frame[columns[name]].to_numpy()):
                values = [_coerce(name, "numeric", lenient, value) for value in values]
            rows.numbers[:, place] = values
    for place, name in enumerate(schema.discrete):
        if name in columns:
            codes, distinct = factorized(frame[columns[name]])
            coerce = partial(_coerce, name, schema.kinds[name], lenient)
            rows.codes[:, place], problem = coerce_codes(codes, list(distinct), coerce, rows.values)
            if problem:
                raise ValueError(problem)
    for place, name in enumerate(schema.text):
        if name in columns:
            rows.texts[:, place] = [_coerce(name, "text", lenient, v) for v in frame[columns[name]]]
    return rows


def factorized(column: Any) -> Any:
    try:
        return column.factorize()
    except (TypeError, NotImplementedError):  # lists
        return np.arange(len(column)), column


def columns_of(frame: Any, features: Container[str] | None = None) -> dict[str, Hashable]:
    """A frame's keys by feature name. None of `features`, by default all, may be there twice."""
    keys = frame.columns.tolist()
    columns = {str(key): key for key in keys}
    if len(columns) < len(keys):
        for name, count in Counter(map(str, keys)).items():
            if count > 1 and (features is None or name in features):
                raise ValueError(f"X has {count} columns named {name}")
    return columns


def check_names(given: Collection[Hashable], schema: Schema, need_one: bool = False) -> None:
    """Features may come and go, but most of them under other spellings is a mistake."""
    names = [str(key) for key in given]
    absent = schema.kinds.keys() - names
    if 2 * len(absent) <= len(schema.kinds):
        return
    if need_one and len(absent) == len(schema.kinds):
        problem = "none of the model's features is there"
    else:
        unknown = {_loosely(name) for name in names if name not in schema.kinds}
        if 2 * len(unknown) <= len(schema.kinds):
            return
        if 2 * sum(_loosely(name) in unknown for name in absent) <= len(schema.kinds):
            return
        problem = "most of the model's features are spelled differently"
    raise ValueError(f"{problem}: it has {_listed(list(schema.kinds))}, but got {_listed(names)}")


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return (", ".join(map(repr, names[:NAMES_SHOWN])) or "no columns") + more


def _are_numbers(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "fiu" and not too_large(values.astype(float, copy=False)).any()


def _coerce(name: str, kind: Kind, lenient: Container[str], value: Any) -> Any:
    if kind == "numeric" and isinstance(value, bool):  # in Python, unlike JSON, True is a number
        return float(value)
    try:
        if isinstance(value, LISTS):
            items = list(value)
            return coercion(kind, [items])(items)
        return COERCE[kind](value)
    except ValueError as error:
        if name in lenient:
            return COERCE[kind](None)
        raise ValueError(f"feature {name} is {kind}, but got {value!r}, which {error}") from None
