"""Arrow columns of any type become numbers, codes, times or Python values.

What a value means is for `values` to say. Importing this loads pyarrow, so do it only when needed.

No Python object or NumPy array is handed to pyarrow, and `to_numpy` is not called: either makes it
import pandas, which takes as long as reading a million rows. `view` and `wrap` are the way across.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from stream_nb.columns.batch import NO_TIME
from stream_nb.columns.rows import MISSING, Bytes, Codes, Floats, Ints, Mask, recode
from stream_nb.columns.values import to_number

Array = Any  # pyarrow's Array or ChunkedArray; the library has no annotations

_PLAIN_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def find(table: Any, path: str) -> Array | None:
    """The column of this name in a table or record batch, or else the field of a struct: `a.b`."""
    names = table.schema.names
    if path in names:
        return _simple(table.column(names.index(path)))
    first, *keys = path.split(".")
    column = _simple(table.column(names.index(first))) if first in names else None
    for key in keys:
        if column is None or not types.is_struct(column.type) or key not in column.type.names:
            return None
        column = _simple(pc.struct_field(column, column.type.names.index(key)))
    return column


def to_numbers(array: Array, parse: Callable[[Any], float] = to_number) -> tuple[Floats, Mask, str]:
    """The numbers, with NaN for missing; which cells are no number; and why the first is not.

    `parse` gets each distinct value that is not plainly a number. The magnitude is not checked.
    """
    array = _decoded(array)
    kind, none = array.type, np.zeros(len(array), np.bool_)
    if types.is_integer(kind) or types.is_floating(kind):
        return _floats(array), none, ""
    if types.is_decimal(kind):  # through text, which gives the nearest float
        return _floats(array.cast("string")), none, ""
    if not is_text(kind):
        return _parsed(array, parse)
    try:
        _floats(array[:64])  # a cast goes on to the end after a failure, which is slow
        return _floats(array), none, ""
    except pa.ArrowInvalid:
        plain = to_mask(pc.match_substring_regex(array, _PLAIN_NUMBER))
    numbers = np.empty(len(array))
    numbers[plain] = _floats(array.filter(wrap(plain)))
    numbers[~plain], none[~plain], problem = _parsed(array.filter(wrap(~plain)), parse)
    return numbers, none, problem


def to_codes(array: Array, scalars: list[Any]) -> Codes:
    """Add the distinct values to `scalars`, and give each cell's place there, or MISSING."""
    array, first = _simple(array), len(scalars)
    if types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):  # no hash
        scalars += (given := to_list(array))
        return recode(np.arange(len(given), dtype=np.int32), _places(given, first))
    if types.is_dictionary(array.type) and len(array.dictionary) > len(array):
        array = _decoded(array)
    if not types.is_dictionary(array.type):
        array = array.dictionary_encode()
    scalars += (given := to_list(array.dictionary))
    if None in given:
        return recode(view(array.indices.cast("int32"), MISSING), _places(given, first))
    codes: Codes = view(array.indices.cast("int32"), MISSING - first) + np.int32(first)
    return codes


def to_list(array: Array) -> list[Any]:
    """As JSON would hold them: a time is ISO 8601, a decimal a number, and NaN is None."""
    array = _decoded(array)
    kind = array.type
    if types.is_timestamp(kind):  # a zone says only how to show it
        unit = kind.unit
        array = array.cast("int64").cast(pa.timestamp(unit)).cast("string")
        return [text and _iso(text) for text in array.to_pylist()]
    if types.is_temporal(kind) and not types.is_interval(kind):
        array = array.cast("string")
    elif types.is_floating(kind) and kind.bit_width < 64:  # 0.1, not 0.10000000149
        array = array.cast("float32").cast("string").cast("float64")
    elif types.is_struct(kind):
        rows = zip(array.is_valid().to_pylist(), *map(to_list, array.flatten()), strict=True)
        return [dict(zip(kind.names, row, strict=True)) if valid else None for valid, *row in rows]
    elif is_list(kind):
        items = iter(to_list(array.flatten()))
        counts = pc.list_value_length(array).to_pylist()
        return [None if n is None else [next(items) for _ in range(n)] for n in counts]
    values: list[Any] = array.to_pylist()
    if is_text(array.type) or types.is_integer(kind) or types.is_boolean(kind):
        return values
    return list(map(_scalar, values))


def to_times(array: Array) -> Ints | None:
    """Epoch milliseconds, or None if the type is no date or timestamp. No zone means UTC."""
    array = _decoded(array)
    if types.is_date(array.type):
        array = array.cast("date64").cast("int64").cast(pa.timestamp("ms"))
    if not types.is_timestamp(array.type):
        return None
    counts, per_second = view(array.cast("int64"), 0), _PER_SECOND[array.type.unit]
    parts = per_second // 1000
    times = counts // parts if parts else counts * 1000
    return np.where(to_mask(array.is_null()), NO_TIME, times)


def to_mask(array: Array) -> Mask:
    """Of true and false. Null is false."""
    return view(array.cast("uint8"), 0).astype(np.bool_)


def view(array: Array, null: float) -> NDArray[Any]:
    """An array of integers or floats in NumPy, with `null` for null. It may be read-only."""
    array = _simple(array)
    kind = np.dtype(str(array.type).replace("double", "float64"))
    if not len(array):
        return np.empty(0, kind)
    values = np.frombuffer(array.buffers()[1], kind, len(array), array.offset * kind.itemsize)
    return np.where(to_mask(array.is_null()), null, values) if array.null_count else values


def wrap(values: NDArray[Any], valid: Mask | None = None) -> Array:
    """A NumPy array of numbers or flags in Arrow, null where it is not `valid`."""
    buffers = [None if valid is None else _buffer(valid), _buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def sizes(array: Array, null: int) -> Ints:
    """The bytes in each text, with `null` for null."""
    return view(pc.binary_length(array), null)


def text_bytes(array: Array) -> Bytes:
    """The buffer that holds an array's texts, end to end. A slice shares that of the whole."""
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)


def is_text(kind: Any) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))


def is_list(kind: Any) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and (
        not types.is_map(kind)
    )


def _simple(array: Array) -> Array:
    """In one piece, and of a type that the compute functions take."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if types.is_string_view(array.type):
        return array.cast("large_string")
    if types.is_null(array.type) or types.is_float16(array.type):
        return array.cast("float32")
    return array


def _buffer(values: NDArray[Any]) -> Any:
    is_flags = values.dtype == np.bool_
    return pa.py_buffer(np.packbits(values, bitorder="little") if is_flags else values.copy())


def _decoded(array: Array) -> Array:
    array = _simple(array)
    return _simple(array.dictionary_decode()) if types.is_dictionary(array.type) else array


def _floats(array: Array) -> Floats:
    return view(array.cast("float64", safe=False), math.nan)


def _parsed(array: Array, parse: Callable[[Any], float]) -> tuple[Floats, Mask, str]:
    distinct: list[Any] = []
    codes, problem = to_codes(array, distinct), ""
    numbers, bad = np.full(len(distinct) + 1, math.nan), np.zeros(len(distinct) + 1, np.bool_)
    for code, value in enumerate(distinct):
        try:
            numbers[code] = parse(value)
        except ValueError as error:
            bad[code], problem = True, problem or str(error)
    return numbers[codes], bad[codes], problem


def _places(given: list[Any], first: int) -> list[int]:
    return [MISSING if value is None else first + at for at, value in enumerate(given)]


def _iso(text: str) -> str:
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace(" ", "T") + "Z"


def _scalar(value: Any) -> Any:
    if value is None or isinstance(value, float):
        return value if value == value else None
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, Decimal):  # a whole one may be an id, which must stay exact
        if value != value.to_integral_value():
            return float(value)
        return int(value) if abs(value) < 2**63 else str(int(value))
    return value if isinstance(value, list) else str(value)
