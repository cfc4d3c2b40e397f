"""One column of a data frame, as numbers or as codes.

A typed column goes through Arrow, as those of files do. NumPy's numbers and Python's objects are
read as they are, and need no pyarrow.
"""

from collections import defaultdict
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from stream_nb.columns.rows import Codes, Floats

Column = Any  # a NumPy array of numbers, flags or objects; or an Arrow array


def column_of(values: Any) -> Column:
    """From a series, an array or a list."""
    if isinstance(getattr(values, "dtype", None), np.dtype):
        is_time = values.dtype.kind in "mM"
        if not isinstance(values, np.ndarray):
            return values.to_numpy(object if is_time else None)
        if values.ndim > 1:  # a list in each row
            return _objects(values)
        values = values.astype(f"{values.dtype.kind}8[us]") if is_time else values
        return values if values.dtype.kind in "fiubO" else values.astype(object)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _typed(values)
    return _objects(values)


def _objects(values: Any) -> Column:
    return np.fromiter(values, object, len(values))


def _typed(values: Any) -> Column:
    """Times, decimals, intervals and the like become objects, so as to read as in a dict."""
    import pyarrow as pa

    from stream_nb.columns import arrow

    is_pandas = hasattr(values, "iloc")
    with suppress(pa.ArrowException, TypeError):  # such as pandas' categories of mixed types
        array = pa.array(values) if is_pandas or isinstance(values, pa.Array) else None
        array = pa.chunked_array(values) if array is None else array
        kind = array.type
        if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):  # Polars
            return array.cast(pa.dictionary(kind.index_type, pa.large_string()))
        if pa.types.is_dictionary(kind) or arrow.is_list(kind):
            kind = kind.value_type
        is_scalar = pa.types.is_primitive(kind) and not pa.types.is_temporal(kind)
        if is_scalar or arrow.is_text(kind) or pa.types.is_string_view(kind):
            return array
        values = values if is_pandas else array.to_pylist()
    return _objects(values)


def numbers_of(column: Column) -> Floats | None:
    """None if the values have to be read one by one."""
    if isinstance(column, np.ndarray):
        return column.astype(float, copy=False) if column.dtype.kind in "fiub" else None
    from stream_nb.columns import arrow

    numbers, bad, _ = arrow.to_numbers(column)
    return None if bad.any() else numbers


def codes_of(column: Column) -> tuple[Codes, list[Any]]:
    """Each row's place in a list of values, or MISSING. Those values may be missing, or repeat."""
    if not isinstance(column, np.ndarray):
        from stream_nb.columns import arrow

        values: list[Any] = []
        return arrow.to_codes(column, values), values
    if column.dtype.kind != "O":
        distinct, inverse = np.unique(column, return_inverse=True)
        if distinct.dtype in (np.float16, np.float32):  # 0.1, not 0.10000000149
            distinct = distinct.astype(str).astype(float)
        return inverse.astype(np.int32), distinct.tolist()
    values = column.tolist()
    places: dict[tuple[type, Any], int] = defaultdict(count().__next__)  # True is not 1
    try:
        typed = zip(map(type, values), values, strict=True)
        codes = np.fromiter(map(places.__getitem__, typed), np.int32, len(values))
    except TypeError:  # lists have no hash
        return np.arange(len(values), dtype=np.int32), list(map(listed, values))
    return codes, [listed(value) for _, value in places]


def listed(value: Any) -> Any:
    """Any other collection of items as a list."""
    is_array = isinstance(value, np.ndarray) and value.ndim
    return list(value) if is_array or isinstance(value, (tuple, set, frozenset)) else value
