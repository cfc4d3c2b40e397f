"""The data frames that the Python class takes, and answers of the same type."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.columns.rows import Codes, Floats
from stream_nb.model.python_columns import Column, column_of


class InputFrame:
    """A pandas frame, an Arrow stream such as Polars gives, a dict of columns or a 2-D array."""

    def __init__(self, X: Any) -> None:
        self._given, self._columns = X, dict[str, Column]()
        self._is_pandas = hasattr(X, "iloc") and X.ndim == 2
        self._is_arrow = hasattr(X, "__arrow_c_stream__") and not hasattr(X, "iloc")
        self._take: Callable[[Any], Any]
        self.matrix: Callable[[], NDArray[Any]] | None = None  # all columns at once
        if self._is_pandas:
            keys, self.size, self._take = X.columns.tolist(), len(X), X.__getitem__
            self.matrix = X.to_numpy
        elif self._is_arrow:
            self._table = table = _flat_table(X)
            keys, self.size, self._take = table.column_names, len(table), table.column
        elif isinstance(X, Mapping):
            keys, self.size, self._take = list(X), _common_length(X), X.__getitem__
        else:
            array = X if isinstance(X, np.ndarray) else np.array(X, object)
            if array.ndim != 2:
                raise ValueError(
                    "X must be a data frame, a dict of columns or an array of two dimensions, "
                    f"but it is a {type(X).__name__} of the shape {array.shape}"
                )
            array = np.asarray(array)
            keys, self.size, self._take = range(array.shape[1]), len(array), array.T.__getitem__
            self.matrix = lambda: array
        self.names = list(map(str, keys))
        self._keys: dict[str, Hashable] = dict(zip(self.names, keys, strict=True))

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = column_of(self._take(self._keys[name]))
        return self._columns[name]

    def refuse_repeats(self, features: Container[str] | None = None) -> None:
        """None of `features`, by default all, may be there twice."""
        if len(self._keys) < len(self.names):
            for name, count in Counter(self.names).items():
                if count > 1 and (features is None or name in features):
                    raise ValueError(f"X has {count} columns named {name}")

    def answer_columns(self, values: Floats, names: list[Any]) -> Any:
        if self._is_pandas:
            return type(self._given)(values, index=self._given.index, columns=names)
        if self._is_arrow:
            from river.utils.dataframe import to_native_frame

            return to_native_frame(dict(zip(names, values.T, strict=True)), like=self._like())
        return values

    def answer_column(self, codes: Codes, values: list[Any]) -> Any:
        if self._is_pandas:
            import pandas as pd

            return pd.Series(values).take(codes).set_axis(self._given.index)
        picked = np.array(values, None if len(set(map(type, values))) == 1 else object)[codes]
        if self._is_arrow:
            from river.utils.dataframe import to_native_series

            return to_native_series(picked.tolist(), name="", like=self._like())
        return picked

    def _like(self) -> Any:
        """Polars is answered in Polars, and any other stream in pyarrow."""
        from river.utils.dataframe import into_frame

        is_polars = type(self._given).__module__.startswith("polars.")
        return into_frame(self._given if is_polars else self._table)


def _flat_table(stream: Any) -> Any:
    """A struct's fields become columns with dotted names, as a config has them."""
    import pyarrow as pa

    table = pa.table(stream)
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _common_length(columns: Mapping[Hashable, Any]) -> int:
    for key, column in columns.items():
        if isinstance(column, str) or not hasattr(column, "__len__"):
            raise ValueError(f"X must be a dict of columns, but {key} is a single value")
    lengths = set(map(len, columns.values()))
    if len(lengths) > 1:
        raise ValueError(f"the columns of X have from {min(lengths)} to {max(lengths)} rows")
    return max(lengths, default=0)
