"""From Python's dicts and data frames to the model's rows.

A value that a feature does not take is an error, or missing if the feature is among `lenient`.
"""

import re
import reprlib
from collections.abc import Callable, Collection, Container, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np

from stream_nb.columns.lists import coercion
from stream_nb.columns.rows import MISSING, Kind, Rows, Schema, compact, recode
from stream_nb.columns.values import COERCE, too_large
from stream_nb.model.python_columns import codes_of, listed, numbers_of
from stream_nb.model.python_frames import InputFrame

NAMES_SHOWN = 10
_PLAIN = frozenset({str, float, int, bool, type(None)})


def row_of(x: Mapping[Hashable, Any], schema: Schema, lenient: Container[str] = ()) -> Rows:
    named = {str(key): value for key, value in x.items()}

    def read(name: str) -> Any:
        kind, value = schema.kinds[name], named.get(name)
        if type(value) in _PLAIN:
            return _read(name, kind, COERCE[kind], lenient, value)
        value = listed(value)
        return _read(name, kind, coercion(kind, [value]), lenient, value)

    numbers, values, texts = (
        list(map(read, names)) for names in (schema.numeric, schema.discrete, schema.text)
    )
    codes = np.array([[code if value else MISSING for code, value in enumerate(values)]], np.int32)
    return Rows(np.array([numbers], float), codes, values, np.array([texts], object))


def rows_of(frame: InputFrame, schema: Schema, lenient: Container[str] = ()) -> Rows:
    frame.refuse_repeats(schema.kinds)
    rows = Rows.blank(schema, frame.size)
    if frame.matrix and tuple(frame.names) == schema.numeric:
        numbers = numbers_of(frame.matrix())
        if numbers is not None and not too_large(numbers).any():
            rows.numbers[:] = numbers
            return rows

    def read(name: str) -> tuple[Any, list[Any]]:
        """Each distinct value once."""
        kind, (codes, given) = schema.kinds[name], compact(*codes_of(frame[name]))
        return codes, list(map(partial(_read, name, kind, coercion(kind, given), lenient), given))

    for place, name in enumerate(schema.numeric):
        if name in frame:
            if (numbers := numbers_of(frame[name])) is None or too_large(numbers).any():
                codes, found = read(name)
                numbers = np.array([*found, np.nan])[codes]
            rows.numbers[:, place] = numbers
    for place, name in enumerate(schema.discrete):
        if name in frame:
            codes, found = read(name)
            table = [
                code if value else MISSING for code, value in enumerate(found, len(rows.values))
            ]
            rows.codes[:, place] = recode(codes, table)
            rows.values += found
    for place, name in enumerate(schema.text):
        if name in frame:
            codes, found = read(name)
            rows.texts[:, place] = np.array([*found, ""], object)[codes]
    return rows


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
    raise ValueError(f"{problem}: it has {_shown(list(schema.kinds))}, but got {_shown(names)}")


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _shown(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return (", ".join(map(repr, names[:NAMES_SHOWN])) or "no columns") + more


def _read(
    name: str, kind: Kind, coerce: Callable[[Any], Any], lenient: Container[str], value: Any
) -> Any:
    if kind == "numeric" and isinstance(value, bool):  # in Python, unlike JSON, True is a number
        return float(value)
    try:
        return coerce(value)
    except ValueError as error:
        if name in lenient:
            return coerce(None)
        shown = reprlib.repr(value)
        raise ValueError(f"feature {name} is {kind}, but got {shown}, which {error}") from None
