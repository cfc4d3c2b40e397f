"""Examples as bytes: columns in little-endian order, with the names that their codes stand for."""

import msgspec
import numpy as np

from stream_nb.errors import FormatError
from stream_nb.model.rows import MAX_MAGNITUDE, MISSING, Codes, Examples, Rows, Schema, compact


class _Packed(msgspec.Struct):
    count: int
    numbers: memoryview  # float64
    codes: memoryview  # the narrowest signed integer that can index `values`
    values: list[str]
    texts: list[str]
    labels: memoryview  # likewise for `names`
    names: list[str]


def pack(examples: Examples) -> bytes:
    rows = examples.rows
    codes, values = compact(rows.codes, rows.values)  # unused names may be unlabelled events' data
    packed = _Packed(
        len(examples),
        rows.numbers.astype("<f8", copy=False).ravel().data,
        codes.astype(_code_type(values)).ravel().data,
        values,
        rows.texts.ravel().tolist(),
        examples.labels.astype(_code_type(examples.names)).data,
        examples.names,
    )
    return msgspec.msgpack.encode(packed)


def unpack(data: bytes, schema: Schema) -> Examples:
    try:
        packed = msgspec.msgpack.decode(data, type=_Packed)
        labels = _codes(packed.labels, packed.names, (packed.count,))
        numbers = np.frombuffer(packed.numbers, "<f8").reshape(len(labels), len(schema.numeric))
        if (np.abs(numbers) > MAX_MAGNITUDE).any():
            raise ValueError("a number is out of range")
        rows = Rows(
            numbers.astype(np.float64),
            _codes(packed.codes, packed.values, (len(labels), len(schema.discrete))),
            packed.values,
            np.array(packed.texts, object).reshape(len(labels), len(schema.text)),
        )
    except (msgspec.DecodeError, ValueError) as error:
        raise FormatError(f"the model log holds damaged examples: {error}") from None
    return Examples(rows, labels, packed.names)


def _code_type(names: list[str]) -> str:
    return "<i1" if len(names) <= 1 << 7 else "<i2" if len(names) <= 1 << 15 else "<i4"


def _codes(data: memoryview, names: list[str], shape: tuple[int, ...]) -> Codes:
    codes = np.frombuffer(data, _code_type(names)).reshape(shape).astype(np.int32)
    if codes.size and not MISSING <= codes.min() <= codes.max() < len(names):
        raise ValueError("a code has no name")
    return codes
