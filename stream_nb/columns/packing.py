"""Examples as bytes, in whole columns, and the one checked way from stored bytes to `Rows`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from stream_nb.columns.rows import (
    MAX_WEIGHT,
    MISSING,
    Codes,
    Examples,
    Floats,
    Rows,
    Schema,
    compact,
)
from stream_nb.columns.values import too_large
from stream_nb.errors import FormatError

_encode = msgspec.msgpack.Encoder().encode


class _PackedColumns(msgspec.Struct, omit_defaults=True):
    count: int
    numbers: memoryview  # little-endian doubles
    codes: memoryview  # the narrowest signed integer that can index `values`
    values: list[str]
    texts: list[str]
    labels: memoryview  # likewise for `names`
    names: list[str]
    weights: memoryview | None = None  # doubles
    tokenizers: bool = False  # there are texts, and the writer had more than scikit-learn's
    subjects: memoryview | None = None  # unsigned, 32 bits
    served: memoryview | None = None  # doubles


def pack_columns(examples: Examples) -> bytes:
    rows = examples.rows
    codes, values = compact(rows.codes, rows.values)  # unused names may be unlabelled events' data
    packed = _PackedColumns(
        len(examples),
        rows.numbers.astype("<f8", copy=False).ravel().data,
        codes.astype(_code_type(values)).ravel().data,
        values,
        rows.texts.ravel().tolist(),
        examples.labels.astype(_code_type(examples.names)).data,
        examples.names,
        _optional(examples.weights, "<f8"),
        rows.texts.size > 0,
        _optional(examples.subjects, "<u4"),
        _optional(examples.served, "<f8"),
    )
    return _encode(packed)


def _optional(column: Any, dtype: str) -> memoryview | None:
    return None if column is None else column.astype(dtype, copy=False).ravel().data


def unpack_columns(data: bytes, stored: Schema, schema: Schema) -> Examples:
    with refusing_damage():
        packed = msgspec.msgpack.decode(data, type=_PackedColumns)
        labels = _checked(np.frombuffer(packed.labels, _code_type(packed.names)), packed.names)
        numbers = np.frombuffer(packed.numbers, "<f8")
        codes = np.frombuffer(packed.codes, _code_type(packed.values))
        rows = checked_rows(len(labels), numbers, codes, packed.values, packed.texts, stored)
        found, n = Examples(rows.conform(stored, schema), labels, packed.names), len(labels)
        if packed.weights is not None:
            found.weights = stored_weights(np.frombuffer(packed.weights, "<f8").reshape(n))
        if packed.subjects is not None:
            found.subjects = np.frombuffer(packed.subjects, "<u4").reshape(n)
        if packed.served is not None:
            found.served = np.frombuffer(packed.served, "<f8").reshape(n, 2)
    found.sklearn_tokens = bool(packed.texts) and not packed.tokenizers
    return found


def stored_weights(weights: Floats) -> Floats:
    if not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise FormatError("stored examples are damaged: a weight is out of range")
    return weights


def checked_rows(
    n: int, numbers: Floats, codes: Any, values: list[str], texts: Any, schema: Schema
) -> Rows:
    if too_large(numbers).any():
        raise ValueError("a number is out of range")
    return Rows(
        np.array(numbers, np.float64, order="C").reshape(n, len(schema.numeric)),
        _checked(codes, values).reshape(n, len(schema.discrete)),
        values,
        np.array(texts, object, order="C").reshape(n, len(schema.text)),
    )


def _checked(codes: Any, names: list[str]) -> Codes:
    if codes.size and not MISSING <= codes.min() <= codes.max() < len(names):
        raise ValueError("a code has no name")
    return np.array(codes, np.int32, order="C")


def _code_type(names: list[str]) -> str:
    return "<i1" if len(names) <= 1 << 7 else "<i2" if len(names) <= 1 << 15 else "<i4"


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise FormatError(f"stored examples are damaged: {error}") from None
